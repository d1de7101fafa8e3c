"""Tasks that summarize sessions and propose facts from the answers."""

from celery import shared_task

from backbrief.schemas.job import ROUTES, JobKind
from backbrief.services import custom_summaries, facts, hooks, planning, summarizing
from backbrief.services.archive import open_archive
from backbrief.services.work import run_jobs
from backbrief.tasks.results import describe


@shared_task(name=ROUTES[JobKind.SUMMARIZE].task)
def summarize(session_id: str) -> str:
    return describe(run_jobs(open_archive(), JobKind.SUMMARIZE, [session_id], summarizing.summarize_job), "session")


@shared_task(name=ROUTES[JobKind.CUSTOM].task)
def summarize_custom(summary_id: str) -> str:
    return describe(run_jobs(open_archive(), JobKind.CUSTOM, [summary_id], custom_summaries.custom_job), "summary")


@shared_task(name=ROUTES[JobKind.ENDED].task)
def session_ended(*session_ids: str) -> str:
    return describe(hooks.run_ended_jobs(open_archive(), session_ids), "session")


@shared_task(name="backbrief.resummarize")
def resummarize(session: str) -> str:
    """Forces a session's summary. `session` is its id, its native id or a unique prefix of either."""
    return f"enqueued {planning.resummarize(open_archive(), str(session))}, forced"


@shared_task(name=ROUTES[JobKind.FACTS].task)
def propose_facts(summary_id: str, *others: str) -> str:
    summary_ids = [summary_id, *others]
    return describe(run_jobs(open_archive(), JobKind.FACTS, summary_ids, facts.propose_job), "summary")
