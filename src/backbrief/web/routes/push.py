"""What `backbrief push` talks to. An answer holds nothing but the counts of the upload that it answers."""

from fastapi import APIRouter, Request

from backbrief.ingest import pushes
from backbrief.schemas.api import (
    BatchReceipt,
    BatchUpload,
    FileUpload,
    Greeting,
    HistoryReceipt,
    HistoryUpload,
    Receipt,
)
from backbrief.web.uploads import described, take_upload

router = APIRouter(tags=["push"])


@router.post("/api/push/greetings", openapi_extra=described("/api/push/greetings", Greeting))
async def greet(request: Request) -> Receipt:
    """Marks the host as seen, and checks that the archive still holds what the sender has sent."""
    return await take_upload(request, Greeting, pushes.receive_greeting)


@router.post("/api/push/batches", openapi_extra=described("/api/push/batches", BatchUpload))
async def push_batch(request: Request) -> BatchReceipt:
    """Stores a run of one session's events. Sending it twice changes nothing."""
    return await take_upload(request, BatchUpload, pushes.receive_batch)


@router.post("/api/push/files", openapi_extra=described("/api/push/files", FileUpload))
async def close_file(request: Request) -> Receipt:
    """Records what was passed over in a file, and has the cards of its sessions built."""
    return await take_upload(request, FileUpload, pushes.receive_file)


@router.post("/api/push/commits", openapi_extra=described("/api/push/commits", HistoryUpload))
async def push_commits(request: Request) -> HistoryReceipt:
    """Stores some of a clone's commits, as subjects, paths and hashes of lines. Sending them twice changes nothing."""
    return await take_upload(request, HistoryUpload, pushes.receive_history)
