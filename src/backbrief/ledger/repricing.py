"""Prices stored calls again, after the price list or the user's own prices have changed."""

from uuid import UUID

from sqlalchemy import select

from backbrief.context import Archive
from backbrief.jobs import queries as jobs
from backbrief.ledger.queries.sessions import session
from backbrief.ledger.queries.usage import call, reprice_calls
from backbrief.schemas.job import JobKind, Priority
from backbrief.store.locks import again_after_deadlock


def reprice(archive: Archive) -> int:
    """Prices every stored call anew, and returns how many changed."""
    with archive.engine.connect() as connection:
        session_ids = connection.scalars(select(call.session_id).distinct()).all()
    return sum(_reprice_session(archive, session_id) for session_id in session_ids)


@again_after_deadlock
def _reprice_session(archive: Archive, session_id: UUID) -> int:
    with archive.engine.begin() as connection:
        held = select(session.parent_id).where(session.id == session_id).with_for_update(key_share=True)
        parent_id = connection.scalar(held)
        if changed := reprice_calls(connection, session_id, archive.config.prices):
            jobs.enqueue(connection, JobKind.CARD, [session_id, *filter(None, [parent_id])], Priority.BACKFILL)
    return changed
