"""The task of the judge queue."""

from celery import shared_task

from backbrief.schemas.job import ROUTES, JobKind
from backbrief.services.archive import open_archive
from backbrief.services.evals.scoring import eval_job
from backbrief.services.work import run_jobs
from backbrief.tasks.results import describe


@shared_task(name=ROUTES[JobKind.EVAL].task)
def score_case(score_id: str) -> str:
    return describe(run_jobs(open_archive(), JobKind.EVAL, [score_id], eval_job), "case")
