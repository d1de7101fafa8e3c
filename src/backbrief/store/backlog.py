"""What changes while many summaries wait their turn."""

from uuid import UUID

from sqlalchemy import Connection, bindparam, func, select, update

from backbrief.schemas.job import JobKind, Priority
from backbrief.store.jobs import is_ready, job
from backbrief.store.tables.jobs import jobs

LONG_BACKLOG = 50
_BEAT_SECONDS = 2

_waiting = select(job.subject).where(job.kind == JobKind.SUMMARIZE, is_ready, job.priority > Priority.URGENT)
_next_beat = func.to_timestamp(func.ceil(func.extract("epoch", func.now()) / _BEAT_SECONDS) * _BEAT_SECONDS)
_GATHER = (
    update(jobs)
    .where(job.kind == JobKind.FACTS, job.subject == bindparam("summary"))
    .where(_waiting.offset(LONG_BACKLOG).correlate(None).exists())
    .values(due_at=_next_beat)
)


def has_backlog(connection: Connection) -> bool:
    return connection.execute(_waiting.limit(1)).first() is not None


def gather_facts(connection: Connection, summary_id: UUID) -> None:
    """Behind a long backlog, facts jobs fall due together, so that they share a message and a claim."""
    connection.execute(_GATHER, {"summary": str(summary_id)})
