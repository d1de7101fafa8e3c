"""Follows jobs that a person asked for until they end."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from backbrief.schemas.job import ROUTES, JobKind
from backbrief.services import broker, providers, work
from backbrief.services.archive import Archive
from backbrief.store import jobs
from backbrief.store.jobs import job

_POLL_SECONDS = 0.2
_CHECK_SECONDS = 15


@dataclass(frozen=True)
class Ended:
    subject: str
    result: str
    note: str


def follow(
    archive: Archive, kind: JobKind, subjects: Sequence[object], tell: Callable[[str], None] = lambda _note: None
) -> Iterator[Ended]:
    """Yields each job once it is done, or will not be soon: held by a cap, in error, or parked.

    `tell` is given each reason for which a job that is still followed was put off, once.
    """
    told = set()
    left = {str(subject) for subject in subjects}
    stuck = jobs.is_parked | job.result.in_(["capped", "error"])
    checked = time.monotonic()
    while left:
        with archive.engine.connect() as connection:
            known = connection.execute(
                select(job.subject, job.result, job.note, jobs.is_parked, ~jobs.is_owed | stuck).where(
                    jobs.named(kind, left)
                )
            ).all()
        left = {subject for subject, *_, ended in known if not ended}
        for subject, result, note, parked, ended in known:
            if ended:
                yield Ended(subject, "parked" if parked else result, note or "")
            elif result == "waiting" and note not in told:
                told.add(note)
                tell(note)
        if left and time.monotonic() - checked > _CHECK_SECONDS:
            # A lone worker has no beat beside it, and one that has stopped would be waited for without end.
            broker.require_worker(archive, ROUTES[kind].queue)
            work.sweep(archive)
            checked = time.monotonic()
        time.sleep(_POLL_SECONDS if left else 0)


def retry_now(archive: Archive) -> int:
    """Returns how many jobs were put back."""
    providers.forget_outages(archive)
    with archive.engine.begin() as connection:
        count = jobs.retry_all(connection)
    broker.publish(archive)
    return count
