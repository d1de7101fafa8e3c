"""Tasks that keep the ledger and its cards current."""

import gc

from celery import shared_task

from backbrief.schemas.job import ROUTES, JobKind
from backbrief.services import cards, ingest
from backbrief.services.archive import open_archive
from backbrief.services.work import run_together
from backbrief.tasks.results import describe

# A long session's card holds objects by the hundred thousand, which the collector would visit again and again.
_COLLECT_AFTER = 50_000


@shared_task(name=ROUTES[JobKind.INGEST].task)
def ingest_files(*source_ids: str) -> str:
    return describe(ingest.run_ingest_jobs(open_archive(), source_ids), "file")


@shared_task(name=ROUTES[JobKind.CARD].task)
def build_cards(*session_ids: str) -> str:
    gc.set_threshold(_COLLECT_AFTER)
    return describe(run_together(open_archive(), JobKind.CARD, session_ids, cards.build_jobs), "card")
