"""Deciding on facts. It takes the scope `admin`, so an agent that can read cannot approve what it proposed."""

from typing import Any

from fastapi import APIRouter

from backbrief.memory import decisions
from backbrief.schemas.fact import Edit, Rejection
from backbrief.web.access import CurrentArchive

router = APIRouter(tags=["memory"])


@router.post("/api/summaries/facts/{fact}/promote")
def promote_fact(
    archive: CurrentArchive, fact: str, edit: Edit | None = None, supersedes: str | None = None
) -> dict[str, Any]:
    """Makes a proposed fact memory, with any edits in the body. 409 if it has been decided on."""
    return decisions.promote(archive, fact, edit, supersedes=supersedes)


@router.post("/api/summaries/facts/{fact}/reject")
def reject_fact(archive: CurrentArchive, fact: str, rejection: Rejection | None = None) -> dict[str, Any]:
    """Keeps a proposed fact out of its project's inbox for good. 409 if it has been decided on."""
    return decisions.reject(archive, fact, rejection.reason if rejection else None)


@router.post("/api/summaries/facts/{fact}/retire")
def retire_fact(
    archive: CurrentArchive, fact: str, rejection: Rejection | None = None, superseded_by: str | None = None
) -> dict[str, Any]:
    """Takes a promoted fact out of memory. 409 if it is not there."""
    return decisions.retire(archive, fact, rejection.reason if rejection else None, superseded_by=superseded_by)
