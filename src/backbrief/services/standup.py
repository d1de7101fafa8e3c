"""Gathers the stand-up."""

from sqlalchemy import func, select

from backbrief.core.digest import DigestSession
from backbrief.services.archive import Archive
from backbrief.services.cards import current_card
from backbrief.services.reading import Filters, _listing, _summary, card
from backbrief.store import sessions
from backbrief.store.rows import seconds_since
from backbrief.store.sessions import session


def digest_sessions(archive: Archive, filters: Filters) -> list[DigestSession]:
    parts = ("request", "final_reply", "ending", "claims", "left_out")
    columns = (card.steps, *(card.card[name].label(f"card_{name}") for name in parts))
    found = []
    with archive.engine.connect() as connection:
        for row in connection.execute(_listing(archive, connection, filters).add_columns(*columns)).all():
            steps, account = row.steps, {name: getattr(row, f"card_{name}") for name in parts}
            if steps is None and (whole := sessions.get(connection, row.id)):
                built = current_card(connection, archive.config, whole)
                steps, account = built.metrics.steps, built.model_dump(mode="json", include=set(parts))
            if steps:
                about = {name: getattr(row, name) for name in ("id", "project", "harness", "host", "title")}
                found.append(DigestSession(**about, **account, summary=_summary(row)))
    return found


def hours_since_newest(archive: Archive) -> float | None:
    with archive.engine.connect() as connection:
        age = connection.scalar(select(seconds_since(func.max(session.active_at))).where(~session.subagent))
    return age / 3600 if age else None
