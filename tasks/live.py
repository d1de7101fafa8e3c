"""Tasks that keep the list of running processes current."""

from celery import shared_task

from backbrief.context import open_archive
from backbrief.core.text import counted
from backbrief.jobs.runner import run_jobs
from backbrief.live import lines, transcripts
from backbrief.schemas.job import ROUTES, JobKind
from backbrief.tasks.results import describe


@shared_task(name=ROUTES[JobKind.LIVE].task)
def live_line(process_id: str) -> str:
    return describe(run_jobs(open_archive(), JobKind.LIVE, [process_id], lines.line_job), "process")


@shared_task(name="backbrief.tend_live")
def tend_live() -> str:
    growing, gone = transcripts.tend_live(open_archive())
    return f"{counted(growing, 'growing transcript')}, {gone} gone"
