"""Tasks that consolidate memory and keep its vectors current."""

from celery import shared_task

from backbrief.context import open_archive
from backbrief.core.text import counted
from backbrief.jobs.runner import run_jobs
from backbrief.memory import consolidation, reindex
from backbrief.schemas.job import ROUTES, JobKind
from backbrief.search import embeddings
from backbrief.tasks.results import describe


@shared_task(name=ROUTES[JobKind.CONSOLIDATE].task)
def consolidate(project_id: str) -> str:
    results = run_jobs(open_archive(), JobKind.CONSOLIDATE, [project_id], consolidation.consolidate_job)
    return describe(results, "project")


@shared_task(name=ROUTES[JobKind.EMBED].task)
def embed(subject: str) -> str:
    return describe(run_jobs(open_archive(), JobKind.EMBED, [subject], embeddings.embed_job), "batch")


@shared_task(name="backbrief.tend_memory")
def tend_memory() -> str:
    return f"{counted(reindex.enqueue_periodic(open_archive()), 'project')} to consolidate"
