"""The task of the judge queue."""

from celery import shared_task

from backbrief.context import open_archive
from backbrief.evals.scoring import eval_job
from backbrief.jobs.runner import run_jobs
from backbrief.schemas.job import ROUTES, JobKind
from backbrief.tasks.results import describe


@shared_task(name=ROUTES[JobKind.EVAL].task)
def score_case(score_id: str) -> str:
    return describe(run_jobs(open_archive(), JobKind.EVAL, [score_id], eval_job), "case")
