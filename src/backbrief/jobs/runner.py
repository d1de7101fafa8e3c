"""Runs jobs by the protocol: claim, work with no transaction open, then write only if the claim still holds."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace

import psycopg
from sqlalchemy import Connection, update
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from tenacity import RetryCallState, retry, retry_if_exception_type, stop_after_delay, wait_exponential

from backbrief.context import Archive
from backbrief.core.storable import storable
from backbrief.core.text import one_line
from backbrief.jobs import broker
from backbrief.jobs import queries as jobs
from backbrief.local.disk import is_out_of_room
from backbrief.schemas.errors import ConfigError
from backbrief.schemas.job import ROUTES, SINGLETON, JobKind, Lease, Priority
from backbrief.store.locks import again_after_deadlock, brief_transaction
from backbrief.store.rows import disable_seqscan
from backbrief.store.tables.jobs import jobs as job_table

log = logging.getLogger(__name__)

_RETRY_SECONDS = 15
_OUTAGE_SECONDS = 240
_LEAST_PATIENCE_SECONDS = 30
_FULL_DISK = "The disk is full, and the job waits for room"


@dataclass(frozen=True, kw_only=True)
class JobResult:
    """How a job ended. `note` shows in Flower, so it holds no transcript text."""

    result: str
    note: str = ""
    write: Callable[[Connection], object] = lambda _connection: None
    done: bool = True
    failed: bool = False
    crashed: bool = False
    delay: float = 0
    """Seconds before the job should run again: a wait if it is not done, a back-off if it failed."""


@dataclass(frozen=True)
class BatchResult:
    """How several jobs that were worked on together ended, all of them done."""

    results: Mapping[str, JobResult]
    """By subject. Only their results and notes count."""
    write: Callable[[Connection, Set[str]], object] = lambda _connection, _subjects: None
    """Is given the subjects whose leases still hold, and writes for no other."""

    def of(self, lease: Lease) -> JobResult:
        return replace(self.results[lease.subject], write=lambda connection: self.write(connection, {lease.subject}))


Work = Callable[[Archive, Lease], JobResult]
BatchWork = Callable[[Archive, Sequence[Lease]], BatchResult]

_SUPERSEDED = JobResult(result="superseded", note="another worker took it over")


def run_jobs(archive: Archive, kind: JobKind, subjects: Sequence[str], work: Work) -> list[JobResult]:
    """Passes over any subject that is not owed or that another worker holds, so a repeated message does nothing."""
    if not (leases := _claim(archive, kind, subjects)):
        return []
    with _renewing(archive, leases):
        results = [_run_one(archive, lease, work) for lease in leases]
    broker.publish(archive)
    return results


def run_batch(
    archive: Archive, kind: JobKind, subjects: Sequence[str], work: BatchWork, *, publish: bool = True
) -> list[JobResult]:
    """`run_jobs` for work so cheap that a transaction for each job would cost more than the job.

    A caller that does not `publish` does the follow-up work itself, or leaves it to the sweep.
    """
    if not (leases := _claim(archive, kind, subjects)):
        return []
    with _renewing(archive, leases):
        results = _run_batch(archive, leases, work)
    if publish:
        broker.publish(archive)
    return results


def run_periodic(archive: Archive, kind: JobKind, work: Work, *, is_new: bool) -> list[JobResult]:
    """Runs a turn of beat as a job, so that two never overlap and one that has to wait is taken up again."""
    if is_new:
        with archive.engine.begin() as connection:
            if not jobs.make_due(connection, jobs.named(kind, [SINGLETON])):
                jobs.enqueue(connection, kind, [SINGLETON], Priority.URGENT)
    return run_jobs(archive, kind, [SINGLETON], work)


def sweep(archive: Archive) -> tuple[int, int]:
    """Returns how many jobs were published and how many parked."""
    depths = broker.queue_depths(archive)
    drained = [kind for kind, route in ROUTES.items() if depths[route.queue] == 0]
    with archive.engine.begin() as connection:
        parked = jobs.park_crashers(connection)
        jobs.mark_unpublished(connection, drained, older_than=archive.config.fleet.sweep_seconds)
    return broker.publish(archive), parked


@again_after_deadlock
def _claim(archive: Archive, kind: JobKind, subjects: Sequence[str]) -> list[Lease]:
    with _transaction(archive) as connection:
        return jobs.claim(connection, kind, subjects, archive.config.fleet.lease_seconds)


def _run_batch(archive: Archive, leases: Sequence[Lease], work: BatchWork) -> list[JobResult]:
    if len(leases) > 1:
        try:
            return _finish_together(archive, leases, work(archive, leases))
        except Exception as error:
            from celery.exceptions import SoftTimeLimitExceeded  # slow to load, and `import` has no other use for it

            if isinstance(error, SoftTimeLimitExceeded):
                # The task has no time left to find the slow one. Each now runs alone, in a message of its own.
                return [_end(archive, lease, _after_error(archive, lease, error)) for lease in leases]
            # One at a time, the error comes again for the job that it belongs to, and the others get done.
            log.info("A batch of %s jobs met %s, and is run one by one.", leases[0].kind, type(error).__name__)

    def alone(archive: Archive, lease: Lease) -> JobResult:
        return work(archive, [lease]).of(lease)

    return [_run_one(archive, lease, alone) for lease in leases]


def _run_one(archive: Archive, lease: Lease, work: Work) -> JobResult:
    try:
        return _end(archive, lease, work(archive, lease))
    except Exception as error:
        return _end(archive, lease, _after_error(archive, lease, error))


def _end(archive: Archive, lease: Lease, ended: JobResult) -> JobResult:
    return ended if _finish(archive, lease, ended) else _SUPERSEDED


def _after_error(archive: Archive, lease: Lease, error: Exception) -> JobResult:
    # The driver's message can quote the row that it refused, so only its first line is kept.
    message = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
    note = one_line(archive.redactor.redact(storable(f"{type(error).__name__}: {message}")), 300)
    not_its_fault = isinstance(error, OperationalError | InterfaceError | psycopg.OperationalError | ConfigError)
    if is_out_of_room(error):
        note, not_its_fault = f"{_FULL_DISK} ({note})", True
    log.error("%s %s: %s", lease.kind, lease.subject, note, exc_info=not isinstance(error, DBAPIError | ConfigError))
    return JobResult(result="error", note=note, done=False, crashed=not not_its_fault, delay=_RETRY_SECONDS)


def _note_full_disk(state: RetryCallState) -> None:
    archive, lease = state.args[:2]
    if state.outcome and is_out_of_room(state.outcome.exception()):
        with suppress(DBAPIError), archive.engine.begin() as connection:
            connection.execute(update(job_table).where(jobs.named(lease.kind, [lease.subject])).values(note=_FULL_DISK))


# An answer may have been paid for, so its write waits for the database to come back.
@retry(
    retry=retry_if_exception_type((OperationalError, InterfaceError)),
    wait=wait_exponential(0.1, max=3),
    stop=stop_after_delay(_OUTAGE_SECONDS),
    before_sleep=_note_full_disk,
    reraise=True,
)
def _finish(archive: Archive, lease: Lease, ended: JobResult) -> bool:
    with _transaction(archive) as connection:
        held = jobs.release(
            connection,
            lease,
            result=ended.result,
            note=ended.note,
            done=ended.done,
            failed=ended.failed,
            crashed=ended.crashed,
            delay=ended.delay,
        )
        if held:
            ended.write(connection)
    return held


@again_after_deadlock
def _finish_together(archive: Archive, leases: Sequence[Lease], joint: BatchResult) -> list[JobResult]:
    results = [joint.results[lease.subject] for lease in leases]
    with _transaction(archive) as connection:
        disable_seqscan(connection)
        ends = [(lease, ended.result, ended.note) for lease, ended in zip(leases, results, strict=True)]
        held = jobs.release_done(connection, ends)
        joint.write(connection, held)
    return [joint.results[lease.subject] if lease.subject in held else _SUPERSEDED for lease in leases]


def _transaction(archive: Archive) -> AbstractContextManager[Connection]:
    """For one that locks a job's row: a worker that freezes inside it must not keep the job from all others."""
    return brief_transaction(archive.engine, max(archive.config.fleet.lease_seconds, _LEAST_PATIENCE_SECONDS))


@contextmanager
def _renewing(archive: Archive, leases: Sequence[Lease]) -> Iterator[None]:
    seconds = archive.config.fleet.lease_seconds
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(seconds / 4):
            with suppress(DBAPIError), _transaction(archive) as connection:
                jobs.renew(connection, leases, seconds)

    thread = threading.Thread(target=renew, name="lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
