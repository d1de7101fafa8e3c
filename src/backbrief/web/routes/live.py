"""Where `run` and `live --tmux` on another machine send their snapshots."""

from fastapi import APIRouter, Request

from backbrief.live import processes
from backbrief.schemas.live import SNAPSHOTS_PATH, Snapshot, SnapshotReceipt
from backbrief.web.uploads import described, take_upload

router = APIRouter(tags=["live"])


@router.post(SNAPSHOTS_PATH, openapi_extra=described(SNAPSHOTS_PATH, Snapshot))
async def take_snapshot(request: Request) -> SnapshotReceipt:
    """Replaces what the archive knows of one running process."""
    return await take_upload(request, Snapshot, processes.take_snapshot)
