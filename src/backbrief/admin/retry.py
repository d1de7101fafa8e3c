"""`retry`: requeues failed and parked jobs."""

from backbrief.context import Archive
from backbrief.jobs import broker
from backbrief.jobs import queries as jobs
from backbrief.providers import calls


def retry_now(archive: Archive) -> int:
    """Requeues failed and parked jobs, and returns how many."""
    calls.clear_outages(archive)
    with archive.engine.begin() as connection:
        count = jobs.retry_all(connection)
    broker.publish(archive)
    return count
