"""The task that keeps an application's conversation summarized."""

from celery import shared_task

from backbrief.context import open_archive
from backbrief.conversations.rolling import roll_job
from backbrief.jobs.runner import run_jobs
from backbrief.schemas.job import ROUTES, JobKind
from backbrief.tasks.results import describe


@shared_task(name=ROUTES[JobKind.ROLL].task)
def roll_summary(session_id: str) -> str:
    return describe(run_jobs(open_archive(), JobKind.ROLL, [session_id], roll_job), "conversation")
