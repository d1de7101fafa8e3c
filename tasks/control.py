"""Beat's ticks. Beat sends them with no argument; one that was put off comes back with its subject."""

from celery import shared_task

from backbrief.admin.scrub import job as scrub
from backbrief.context import open_archive
from backbrief.digest import sending
from backbrief.ingest import hooks
from backbrief.ingest import scan as ingest
from backbrief.jobs import periodic
from backbrief.schemas.job import ROUTES, JobKind
from backbrief.summaries import planning, upgrades
from backbrief.tasks.results import describe


@shared_task(name=ROUTES[JobKind.SCAN].task)
def scan(subject: str | None = None) -> str:
    archive = open_archive()
    hooks.drain_spool(archive)
    scrub.enqueue_if_due(archive)
    sending.enqueue_if_due(archive)
    upgrades.keep_reread_summaries(archive)
    return describe(periodic.run_periodic(archive, JobKind.SCAN, ingest.scan_job, is_new=not subject), "scan")


@shared_task(name=ROUTES[JobKind.PLAN].task)
def find_finished(subject: str | None = None) -> str:
    archive = open_archive()
    if not subject:
        periodic.run_periodic(archive, JobKind.SCAN, ingest.scan_job, is_new=True)
    return describe(periodic.run_periodic(archive, JobKind.PLAN, planning.plan_job, is_new=not subject), "tick")


@shared_task(name="backbrief.sweep")
def sweep() -> str:
    published, parked = periodic.sweep(open_archive())
    return f"{published} republished, {parked} parked"
