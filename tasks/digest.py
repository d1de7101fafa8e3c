"""The task that sends the scheduled stand-up."""

from celery import shared_task

from backbrief.context import open_archive
from backbrief.digest.sending import send_job
from backbrief.jobs.runner import run_jobs
from backbrief.schemas.job import ROUTES, JobKind
from backbrief.tasks.results import describe


@shared_task(name=ROUTES[JobKind.STANDUP].task)
def send_standup(subject: str) -> str:
    return describe(run_jobs(open_archive(), JobKind.STANDUP, [subject], send_job), "stand-up")
