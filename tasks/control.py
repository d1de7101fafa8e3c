"""The task that finds work whose message or worker was lost."""

from celery import shared_task

from backbrief.services import work
from backbrief.services.archive import open_archive


@shared_task(name="backbrief.sweep")
def sweep() -> str:
    published, parked = work.sweep(open_archive())
    return f"{published} republished, {parked} parked"
