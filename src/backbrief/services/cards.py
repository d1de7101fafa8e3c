"""Builds cards from the ledger alone, and keeps them current."""

from uuid import UUID

from sqlalchemy import Connection, Text, cast, or_, select
from sqlalchemy.dialects.postgresql import insert

from backbrief.core.card.build import CARD_VERSION, build_card
from backbrief.core.card.evidence import Subagent
from backbrief.core.intake import digest64
from backbrief.core.text import counted
from backbrief.schemas.card import About, Card, Tokens, Usage
from backbrief.schemas.card import Verdict as ClaimVerdict
from backbrief.schemas.job import JobKind, Lease, Priority
from backbrief.services.archive import Archive
from backbrief.services.work import Verdict
from backbrief.settings import Config
from backbrief.store import jobs, sessions, summaries
from backbrief.store.copies import settle_copies
from backbrief.store.events import read_entries
from backbrief.store.locks import again_after_deadlock
from backbrief.store.rows import AnyRow
from backbrief.store.search_index import index_new_events
from backbrief.store.sessions import session
from backbrief.store.tables.derived import cards
from backbrief.store.traits import traits_of
from backbrief.store.usage import own_totals

_REBUILT_AT_ONCE = 1_000

_new = insert(cards)
_SAVE = _new.on_conflict_do_update(
    index_elements=[cards.c.session_id],
    set_={column.name: _new.excluded[column.name] for column in cards.c if not column.primary_key},
)


def build_job(archive: Archive, lease: Lease) -> Verdict:
    row = settled_session(archive, UUID(lease.subject), lease.priority)
    if row is None:
        return Verdict(result="gone")
    with archive.engine.begin() as connection:
        card = _build(connection, archive.config, row)
        index_new_events(connection, row.id)
    return Verdict(
        result="built",
        note=counted(card.metrics.tool_calls, "tool call"),
        write=lambda connection: _save(connection, archive.config, row, card),
    )


@again_after_deadlock
def settled_session(archive: Archive, session_id: UUID, priority: Priority) -> AnyRow | None:
    """The session, once any history that it shares with a fork has been given to its owner."""
    with archive.engine.begin() as connection:
        others = [changed for changed in settle_copies(connection, session_id) if changed != session_id]
        jobs.want(connection, JobKind.CARD, others, priority)
        return sessions.get(connection, session_id)


def current_card(connection: Connection, config: Config, row: AnyRow) -> Card:
    """The stored card or, while that is stale, one built on the spot."""
    fresh = (cards.c.session_id == row.id, cards.c.revision == row.revision, cards.c.built_with == _built_with(config))
    stored = connection.execute(select(cards.c.card, cards.c.metrics, cards.c.touched).where(*fresh)).first()
    if stored is None:
        return _build(connection, config, row)
    return Card.model_validate({**stored.card, "metrics": stored.metrics, "touched": stored.touched})


def subagent_entries(connection: Connection, session_id: UUID) -> list[Subagent]:
    children = sessions.subagents_of(connection, session_id)
    return [Subagent(child.native_id, child.title, read_entries(connection, child.id)) for child in children]


def want_stale_cards(archive: Archive) -> int:
    """Cards that were deleted, or built by an older version or under other settings: a bounded batch each time."""
    owed = select(jobs.job.subject).where(jobs.job.kind == JobKind.CARD, jobs.is_owed)
    stale = or_(cards.c.revision.is_distinct_from(session.revision), cards.c.built_with != _built_with(archive.config))
    query = (
        select(session.id)
        .outerjoin(cards)
        .where(stale, cast(session.id, Text).not_in(owed))
        .order_by(session.active_at.desc())
        .limit(_REBUILT_AT_ONCE)
    )
    with archive.engine.begin() as connection:
        found = connection.scalars(query).all()
        jobs.want(connection, JobKind.CARD, found, Priority.BACKFILL)
    return len(found)


def _build(connection: Connection, config: Config, row: AnyRow) -> Card:
    return build_card(
        read_entries(connection, row.id),
        about=About(**{name: getattr(row, name) for name in About.model_fields}),
        usage=_usage(connection, row),
        subagents=subagent_entries(connection, row.id),
        ticket_patterns=config.ticket_patterns,
    )


def _usage(connection: Connection, row: AnyRow) -> Usage:
    totals = own_totals(connection, row.id)
    if not totals.calls and not row.reports_usage:
        return Usage()
    tokens = Tokens(**{name: int(getattr(totals, name)) for name in Tokens.model_fields})
    # A sum that leaves out unpriced calls would pass for the whole cost.
    return Usage(tokens, None if totals.unpriced else totals.cost_usd)


def _save(connection: Connection, config: Config, row: AnyRow, card: Card) -> None:
    document = card.model_dump(mode="json")
    values = {
        "session_id": row.id,
        "revision": row.revision,
        "built_with": _built_with(config),
        "steps": card.metrics.steps,
        "unverified": sum(claim.verdict is not ClaimVerdict.SUPPORTED for claim in card.claims),
        "metrics": document.pop("metrics"),
        "touched": document.pop("touched"),
        "card": document,
        "traits": traits_of(connection, card),
    }
    summaries.follow_card(connection, row.id, _SAVE, values)


def _built_with(config: Config) -> str:
    patterns = config.ticket_patterns
    return str(CARD_VERSION) if patterns is None else f"{CARD_VERSION}:{digest64(*patterns):x}"
