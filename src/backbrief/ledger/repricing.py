"""Prices the calls whose model the price list did not know when they were imported."""

from uuid import UUID

from sqlalchemy import select, update

from backbrief.context import Archive
from backbrief.jobs import queries as jobs
from backbrief.ledger.queries.sessions import session
from backbrief.ledger.queries.usage import call, roll_up
from backbrief.ledger.writer import usage_cost
from backbrief.schemas.event import UsageCall
from backbrief.schemas.job import JobKind, Priority
from backbrief.store.locks import again_after_deadlock
from backbrief.store.tables.ledger import usage_calls

_UNPRICED = (call.cost_usd.is_(None), call.model.is_not(None))
_PRICED_BY = ("call_id", "at", "model", "provider", "input", "output", "cache_read", "cache_write", "is_total")


def reprice(archive: Archive) -> int:
    """Prices the stored calls that have no price, and returns how many have one now."""
    with archive.engine.connect() as connection:
        session_ids = connection.scalars(select(call.session_id).where(*_UNPRICED).distinct()).all()
    return sum(_reprice_session(archive, session_id) for session_id in session_ids)


@again_after_deadlock
def _reprice_session(archive: Archive, session_id: UUID) -> int:
    own = call.session_id == session_id
    with archive.engine.begin() as connection:
        held = select(session.parent_id).where(session.id == session_id).with_for_update(key_share=True)
        parent_id = connection.scalar(held)
        rows = connection.execute(select(*(call[name] for name in _PRICED_BY)).where(own, *_UNPRICED))
        costs = {row.call_id: cost for row in rows if (cost := usage_cost(UsageCall(**row._asdict()))) is not None}
        for call_id, cost in costs.items():
            connection.execute(update(usage_calls).where(own, call.call_id == call_id).values(cost_usd=cost))
        if costs:
            roll_up(connection, [session_id])
            jobs.enqueue(connection, JobKind.CARD, [session_id, *filter(None, [parent_id])], Priority.BACKFILL)
    return len(costs)
