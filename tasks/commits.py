"""Beat's tick that reads this machine's clones and links commits to sessions."""

from celery import shared_task

from backbrief.commits.linking import link_job
from backbrief.context import open_archive
from backbrief.jobs.periodic import run_periodic
from backbrief.schemas.job import ROUTES, JobKind
from backbrief.tasks.results import describe


@shared_task(name=ROUTES[JobKind.LINK].task)
def link_commits(subject: str | None = None) -> str:
    return describe(run_periodic(open_archive(), JobKind.LINK, link_job, is_new=not subject), "tick")
