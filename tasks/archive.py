"""Tasks that keep the ledger and its cards current."""

from celery import shared_task

from backbrief.schemas.job import ROUTES, JobKind
from backbrief.services import cards, ingest
from backbrief.services.archive import open_archive
from backbrief.services.work import run_together
from backbrief.tasks.results import describe


@shared_task(name=ROUTES[JobKind.INGEST].task)
def ingest_files(*source_ids: str) -> str:
    return describe(ingest.run_ingest_jobs(open_archive(), source_ids), "file")


@shared_task(name=ROUTES[JobKind.CARD].task)
def build_cards(*session_ids: str) -> str:
    return describe(run_together(open_archive(), JobKind.CARD, session_ids, cards.build_jobs), "card")
