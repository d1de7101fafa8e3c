"""Removes sessions from the ledger for good, and keeps writers from racing with that."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import Connection, bindparam, exists, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from backbrief.jobs import queries as jobs
from backbrief.ledger.queries import copies, forgotten_history, sources
from backbrief.ledger.queries.events import message
from backbrief.ledger.queries.sessions import session
from backbrief.schemas.job import JobKind, Priority
from backbrief.store.locks import lock
from backbrief.store.tables.derived import cards, summaries
from backbrief.store.tables.jobs import jobs as job_table
from backbrief.store.tables.ledger import artifacts, forgotten_sessions, sessions
from backbrief.store.tables.reports import config_stamps, digest_narratives

_LOCK = "forgetting"
_FORGOTTEN = select(forgotten_sessions.c.id).where(forgotten_sessions.c.id == func.any(bindparam("ids")))
_FAMILY = text("""
    WITH RECURSIVE family (id) AS (
        SELECT CAST(:session_id AS uuid)
        UNION SELECT child.id FROM archive_sessions AS child JOIN family ON child.parent_id = family.id AND subagent
    )
    SELECT id FROM family
""")


@dataclass(frozen=True)
class Erased:
    events: int
    artifacts: int
    holders: list[UUID]
    """Sessions that have a copy of some of its history."""
    recarded: list[UUID]


def hold_off_forgetting(connection: Connection, session_ids: Sequence[UUID]) -> set[UUID]:
    """Makes `forget` wait until this transaction ends. Returns those of the sessions that are forgotten already."""
    lock(connection, _LOCK, shared=True)
    return set(connection.scalars(_FORGOTTEN, {"ids": list(session_ids)}))


def hold_off_writers(connection: Connection) -> None:
    """Waits for the batches that are being stored, and makes later ones wait until this transaction ends."""
    lock(connection, _LOCK)


def family_of(connection: Connection, session_id: UUID) -> list[UUID]:
    """Lists the session, then its subagents and theirs."""
    return list(connection.scalars(_FAMILY, {"session_id": session_id}))


def mark_forgotten(connection: Connection, *session_ids: UUID) -> list[UUID]:
    """Keeps sessions and their subagents out from now on, and returns their ids. Imports wait for this transaction.

    A session need not have arrived yet.
    """
    hold_off_writers(connection)
    copies.lock_copies(connection)
    family = list(dict.fromkeys(each for session_id in session_ids for each in family_of(connection, session_id)))
    connection.execute(insert(forgotten_sessions).on_conflict_do_nothing(), [{"id": each} for each in family])
    _drop_jobs(connection, family)
    return family


def erase(connection: Connection, family: Sequence[UUID]) -> Erased:
    """Deletes the sessions that `mark_forgotten` returned, and hands their shared history to those that remain."""
    connection.execute(digest_narratives.delete().where(digest_narratives.c.session_ids.overlap(family)))
    connection.execute(config_stamps.delete().where(config_stamps.c.session_id.in_(family)))
    sharers = {other for each in family for other in copies.sharers_of(connection, each)}.difference(family)
    holders = sorted(sharers.union(_declared_forks(connection, family)).difference(family))
    totals = select(func.count(), func.array_agg(message.artifact.distinct()).filter(message.artifact.is_not(None)))
    events, used = connection.execute(totals.where(message.session_id.in_(family))).one()
    forgotten_history.add_from_sessions(connection, family)
    sources.hide_paths_of(connection, family)
    gone = sessions.delete().where(session.id.in_(family)).returning(session.parent_id, session.subagent)
    parents = [parent for parent, subagent in connection.execute(gone) if subagent and parent]
    unused = (artifacts.c.sha256 == func.any(used), ~exists().where(message.artifact == artifacts.c.sha256))
    dropped = connection.execute(artifacts.delete().where(*unused)).rowcount if used else 0
    recarded = [*_outdate(connection, parents), *copies.hand_over(connection, family, sorted(sharers))]
    jobs.enqueue(connection, JobKind.CARD, recarded, Priority.URGENT)
    # Only now, as a worker takes a job's row before its card's.
    connection.execute(cards.delete().where(cards.c.session_id.in_(parents)))
    return Erased(events, dropped, holders, recarded)


def _drop_jobs(connection: Connection, family: Sequence[UUID]) -> None:
    """Deletes the sessions' jobs, after any result being written. A worker that finishes later writes nothing."""
    connection.execute(job_table.delete().where(jobs.job.subject.in_([str(each) for each in family])))
    written = connection.scalars(select(summaries.c.id).where(summaries.c.session_id.in_(family)))
    connection.execute(job_table.delete().where(jobs.job.subject.in_([str(each) for each in written])))


def _declared_forks(connection: Connection, family: Sequence[UUID]) -> Sequence[UUID]:
    has_copies = exists().where(message.session_id == session.id, message.inherited)
    return connection.scalars(select(session.id).where(session.parent_id.in_(family), has_copies)).all()


def _outdate(connection: Connection, parents: Sequence[UUID]) -> Sequence[UUID]:
    revised = update(sessions).where(session.id.in_(parents)).values(revision=session.revision + 1)
    return connection.scalars(revised.returning(session.id)).all()
