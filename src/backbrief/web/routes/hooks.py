"""What the hooks of another machine talk to. Their transcripts come by the push routes."""

from fastapi import APIRouter, Request

from backbrief.ingest import hooks
from backbrief.schemas.hook import EndUpload, ObservationUpload, Started, Taken
from backbrief.web.uploads import described, take_upload

router = APIRouter(tags=["hooks"])


@router.post("/api/hooks/starts", openapi_extra=described("/api/hooks/starts", Started))
async def start_session(request: Request) -> Taken:
    """Records a session's config stamp, unless it has one."""
    return await take_upload(request, Started, hooks.receive_start)


@router.post("/api/hooks/ends", openapi_extra=described("/api/hooks/ends", EndUpload))
async def end_session(request: Request) -> Taken:
    """Puts a session's card, and with SUMMARIES=on its summary, ahead of any backlog."""
    return await take_upload(request, EndUpload, hooks.receive_end)


@router.post("/api/hooks/observations", openapi_extra=described("/api/hooks/observations", ObservationUpload))
async def observe(request: Request) -> Taken:
    """Stores a tool call that a hook saw, unless the archive has the session's transcript."""
    return await take_upload(request, ObservationUpload, hooks.receive_observation)
