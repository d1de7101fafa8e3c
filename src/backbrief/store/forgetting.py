"""Removes sessions for good."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import Connection, bindparam, exists, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from backbrief.schemas.job import JobKind, Priority
from backbrief.store import copies, facts, jobs, lost_facts, memory_index
from backbrief.store.events import message
from backbrief.store.locks import lock
from backbrief.store.rows import AnyRow
from backbrief.store.sessions import session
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
    subagents: list[UUID]
    events: int
    artifacts: int
    holders: list[UUID]
    """Sessions that have a copy of some of its history."""
    recarded: list[UUID]
    promoted_facts: Sequence[AnyRow]
    erased_facts: int = 0
    """Rejected and retired ones that lost their words."""


def hold_off_forgetting(connection: Connection, session_ids: Sequence[UUID]) -> set[UUID]:
    """Returns those that are forgotten. Until the transaction ends no other will be, and no artifact is removed."""
    lock(connection, _LOCK, shared=True)
    return set(connection.scalars(_FORGOTTEN, {"ids": list(session_ids)}))


def family_of(connection: Connection, session_id: UUID) -> list[UUID]:
    """The session, then its subagents and theirs."""
    return list(connection.scalars(_FAMILY, {"session_id": session_id}))


def erase(connection: Connection, session_id: UUID) -> Erased:
    """The session need not have arrived yet. Imports wait for this transaction."""
    lock(connection, _LOCK)
    copies.hold_still(connection)
    family = family_of(connection, session_id)
    connection.execute(insert(forgotten_sessions).on_conflict_do_nothing(), [{"id": each} for each in family])
    _drop_jobs(connection, family)
    connection.execute(digest_narratives.delete().where(digest_narratives.c.session_ids.overlap(family)))
    connection.execute(config_stamps.delete().where(config_stamps.c.session_id.in_(family)))
    sharers = {other for each in family for other in copies.sharers_of(connection, each)}.difference(family)
    holders = sorted(sharers.union(_declared_forks(connection, family)).difference(family))
    totals = select(func.count(), func.array_agg(message.artifact.distinct()).filter(message.artifact.is_not(None)))
    events, used = connection.execute(totals.where(message.session_id.in_(family))).one()
    joint = facts.consolidated_from(connection, family)
    gone = sessions.delete().where(session.id.in_(family)).returning(session.parent_id, session.subagent)
    parents = [parent for parent, subagent in connection.execute(gone) if subagent and parent]
    unused = (artifacts.c.sha256 == func.any(used), ~exists().where(message.artifact == artifacts.c.sha256))
    dropped = connection.execute(artifacts.delete().where(*unused)).rowcount if used else 0
    recarded = [*_outdate(connection, parents), *copies.hand_over(connection, family, sorted(sharers))]
    jobs.want(connection, JobKind.CARD, recarded, Priority.URGENT)
    # Only now, as a worker takes a job's row before its card's.
    connection.execute(cards.delete().where(cards.c.session_id.in_(parents)))
    promoted = memory_index.lose_sources(connection, family, joint)
    return Erased(family[1:], events, dropped, holders, recarded, promoted, lost_facts.erase_words(connection, joint))


def _drop_jobs(connection: Connection, family: Sequence[UUID]) -> None:
    """Waits for a result that is being written. A worker that finishes later finds no lease, and writes nothing."""
    connection.execute(job_table.delete().where(jobs.job.subject.in_([str(each) for each in family])))
    written = connection.scalars(select(summaries.c.id).where(summaries.c.session_id.in_(family)))
    connection.execute(job_table.delete().where(jobs.job.subject.in_([str(each) for each in written])))


def _declared_forks(connection: Connection, family: Sequence[UUID]) -> Sequence[UUID]:
    has_copies = exists().where(message.session_id == session.id, message.inherited)
    return connection.scalars(select(session.id).where(session.parent_id.in_(family), has_copies)).all()


def _outdate(connection: Connection, parents: Sequence[UUID]) -> Sequence[UUID]:
    revised = update(sessions).where(session.id.in_(parents)).values(revision=session.revision + 1)
    return connection.scalars(revised.returning(session.id)).all()
