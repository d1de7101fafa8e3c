"""Withdraws model work. A job that is running finishes the call that it has made, and makes no other."""

from collections.abc import Collection
from contextvars import ContextVar

from sqlalchemy import ColumnElement, Connection, select, update

from backbrief.context import Archive
from backbrief.jobs.queries import is_leased, is_owed, job, named
from backbrief.schemas.job import CANCELLED, MODEL_KINDS, JobKind, Lease, Withdrawal
from backbrief.store.locks import again_after_deadlock
from backbrief.store.tables.jobs import jobs

running_job: ContextVar[Lease | None] = ContextVar("running_job", default=None)
"""The job on whose behalf this thread works, if any."""


def withdraw_all(archive: Archive) -> Withdrawal:
    return _withdraw(archive, job.kind.in_(MODEL_KINDS))


def withdraw(archive: Archive, kind: JobKind, subjects: Collection[object]) -> Withdrawal:
    return _withdraw(archive, named(kind, subjects))


def owed_subjects(archive: Archive, kind: JobKind) -> set[str]:
    with archive.engine.connect() as connection:
        return set(connection.scalars(select(job.subject).where(job.kind == kind, is_owed)))


def is_withdrawn(connection: Connection) -> bool:
    """Says whether the running job has been withdrawn, or has lost its lease, since it was claimed."""
    if (lease := running_job.get()) is None:
        return False
    return not connection.scalar(select(is_owed).where(named(lease.kind, [lease.subject]), job.token == lease.token))


@again_after_deadlock
def _withdraw(archive: Archive, condition: ColumnElement[bool]) -> Withdrawal:
    """Marks jobs as done, so that a message which is already on its way finds nothing to claim."""
    ended = {"done": job.wanted, "result": CANCELLED, "note": "withdrawn on request"}
    afresh = {"published_at": None, "parked_at": None, "crashes": 0, "failures": 0}
    statement = update(jobs).where(condition, is_owed).values(ended | afresh).returning(is_leased)
    with archive.engine.begin() as connection:
        were_running = list(connection.scalars(statement))
    return Withdrawal(withdrawn=were_running.count(False), running=were_running.count(True))
