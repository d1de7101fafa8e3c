"""A lease that ran out while the database was away says nothing of its worker, who may hold a paid answer.

So whoever first finds one lapsed grants a reprieve, in which a living worker renews it. Only then is it given up.
"""

from datetime import timedelta

from sqlalchemy import Connection, func, select, tuple_, update

from backbrief.schemas.job import JobKind
from backbrief.store.jobs import is_ready, job
from backbrief.store.tables.jobs import jobs
from backbrief.store.tables.providers import model_calls

_CALLING_A_MODEL = (JobKind.SUMMARIZE, JobKind.CUSTOM, JobKind.CONSOLIDATE, JobKind.ROLL, JobKind.EVAL)
_LAPSED = "lapsed"
_call = model_calls.c


def reprieve_jobs(connection: Connection, lease_seconds: float) -> None:
    """A job that is due later than its lease ended has had its reprieve."""
    unnoticed = select(job.kind, job.subject).where(
        job.kind.in_(_CALLING_A_MODEL), is_ready, job.due_at <= job.lease_until
    )
    chosen = tuple_(job.kind, job.subject).in_(unnoticed.with_for_update(skip_locked=True))
    connection.execute(update(jobs).where(chosen).values(due_at=func.now() + _reprieve(lease_seconds)))


def reprieve_calls(connection: Connection, lease_seconds: float) -> None:
    """Renewing or closing a call takes the mark off again."""
    is_recent = _call.started_at > func.now() - timedelta(hours=1)
    unnoticed = select(_call.id).where(is_recent, _call.result.is_(None), _call.deadline_at <= func.now())
    changes = {"result": _LAPSED, "deadline_at": func.clock_timestamp() + _reprieve(lease_seconds)}
    chosen = _call.id.in_(unnoticed.with_for_update(skip_locked=True))
    connection.execute(update(model_calls).where(chosen).values(changes))


def _reprieve(lease_seconds: float) -> timedelta:
    """Workers renew at least three times in a lease."""
    return timedelta(seconds=lease_seconds / 2)
