"""Asking the fleet for work."""

from uuid import UUID

from fastapi import APIRouter

from backbrief.admin.retry import retry_now
from backbrief.jobs.withdrawal import withdraw_all
from backbrief.schemas.job import Withdrawal
from backbrief.summaries import planning
from backbrief.web.access import CurrentArchive

router = APIRouter(tags=["jobs"])


@router.post("/api/sessions/{session:path}/resummarize", status_code=202)
def resummarize(archive: CurrentArchive, session: str) -> dict[str, UUID]:
    """Enqueues a forced summary, which calls a model. The session's `why` tells how far it has come."""
    return {"session_id": planning.resummarize(archive, session)}


@router.post("/api/jobs/retry")
def retry_jobs(archive: CurrentArchive) -> dict[str, int]:
    """Puts failed, parked and postponed jobs back on their queues now."""
    return {"retried": retry_now(archive)}


@router.post("/api/jobs/cancel")
def cancel_jobs(archive: CurrentArchive) -> Withdrawal:
    """Withdraws all model work that waits. A call that a provider already has is left to finish."""
    return withdraw_all(archive)
