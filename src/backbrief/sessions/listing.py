"""What the read commands show: sessions and cards."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, select

from backbrief.cards.traits import CONFIG_STAMP
from backbrief.context import Archive
from backbrief.ledger.filters import Filters, filter_conditions
from backbrief.ledger.queries import sessions
from backbrief.ledger.queries.sessions import session
from backbrief.schemas.card import Card
from backbrief.schemas.summary import CLAIM_SECTIONS
from backbrief.store.rows import AnyRow, AnySelect
from backbrief.store.tables import derived, ledger
from backbrief.summaries import queries as summaries

_SUMMARY_FIELDS = (
    *("id", "kind", "status", "reason", "prompt_version", "provider", "model", "attempts", "cost_usd", "updated_at"),
    *("request", *CLAIM_SECTIONS, "next_step", "outcome", "facts", "sections", "dropped", "coverage"),
)
_SESSION_FIELDS = (
    *("id", "harness", "native_id", "subagent", "parent_id", "project_id", "host", "branch", "cwd", "title", "mode"),
    *("started_at", "ended_at", "passed_over", "harness_version"),
)
card = derived.cards.c


@dataclass(frozen=True)
class CardView:
    card: Card
    summary: dict[str, Any] | None


def list_sessions(archive: Archive, filters: Filters, limit: int | None, offset: int = 0) -> list[dict[str, Any]]:
    """Newest first, in the shape of `sessions --json`."""
    request, ending = card.card["request"]["text"].astext, card.card["ending"]["kind"].astext
    columns = (card.metrics, card.touched, request.label("first_request"), ending.label("ending"))
    with archive.engine.connect() as connection:
        query = _listing(archive, connection, filters).add_columns(*columns, card.card["claims"].label("claims"))
        return [
            {
                **{name: getattr(row, name) for name in (*_SESSION_FIELDS, "project", "metrics", "touched", "ending")},
                "config_stamp": row.config_stamp,
                "request": row.first_request,
                "unverified": [claim for claim in row.claims or () if claim["verdict"] != "supported"],
                "summary": _summary(row),
            }
            for row in connection.execute(query.limit(limit).offset(offset))
        ]


def card_view(archive: Archive, name: str) -> CardView:
    from backbrief.cards.build import current_card  # it loads the broker, which a report can do without

    with archive.engine.connect() as connection:
        row = sessions.find(connection, name)
        listed = connection.execute(_listing(archive, connection, Filters(subagents=True)).where(session.id == row.id))
        return CardView(current_card(connection, archive.config, row), _summary(listed.one()))


def summary_versions(connection: Connection, session_id: UUID) -> list[dict[str, Any]]:
    """Every summary of a session, of any kind and prompt version, the oldest first."""
    summary = derived.summaries.c
    query = select(
        *(summary[name] for name in _SUMMARY_FIELDS), (summary.revision >= session.revision).label("current")
    )
    query = query.join_from(derived.summaries, ledger.sessions).where(session.id == session_id)
    return [row._asdict() for row in connection.execute(query.order_by(summary.created_at, summary.id))]


def _listing(archive: Archive, connection: Connection, filters: Filters) -> AnySelect:
    summary = derived.summaries.c
    tables = sessions.with_project.outerjoin(derived.cards).outerjoin(
        derived.summaries, summaries.of_version(archive.config.summaries.prompt_version)
    )
    return (
        select(
            *(session[name] for name in _SESSION_FIELDS),
            ledger.projects.c.name.label("project"),
            CONFIG_STAMP.label("config_stamp"),
            *(summary[name].label(f"summary_{name}") for name in _SUMMARY_FIELDS),
            (summary.revision >= session.revision).label("summary_current"),
        )
        .select_from(tables)
        .where(*filter_conditions(connection, filters))
        .order_by(session.active_at.desc(), session.id)
    )


def _summary(row: AnyRow) -> dict[str, Any] | None:
    if row.summary_id is None:
        return None
    return {name: getattr(row, f"summary_{name}") for name in (*_SUMMARY_FIELDS, "current")}
