"""The inbox and memory. Reading them takes the scope `read`; deciding takes `admin`, so an agent cannot approve."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query

from backbrief.schemas.api import MAX_LISTED, Scope
from backbrief.schemas.fact import Edit, FactStatus, Rejection
from backbrief.services import facts
from backbrief.services.recall import recall as recall_facts
from backbrief.web.access import CurrentArchive, needs

router = APIRouter(tags=["memory"])

Limit = Annotated[int, Query(ge=1, le=MAX_LISTED)]


@router.get("/api/summaries/facts")
def list_facts(
    archive: CurrentArchive,
    status: FactStatus | Literal["all"] = FactStatus.PROPOSED,
    project: str | None = None,
    limit: Limit = 50,
    offset: Annotated[int, Query(ge=0, lt=1 << 31)] = 0,
) -> list[dict[str, Any]]:
    """The inbox, or the facts of another status. The most often seen come first."""
    chosen = status if isinstance(status, FactStatus) else None
    return facts.list_facts(archive, chosen, project=project, limit=limit, offset=offset)


@router.get("/api/summaries/facts/{fact_id}")
def show_fact(archive: CurrentArchive, fact_id: str) -> dict[str, Any]:
    """One fact, by its id or a unique prefix, with its evidence and history."""
    return facts.show(archive, fact_id)


@router.post("/api/summaries/facts/{fact_id}/promote", dependencies=[needs(Scope.ADMIN)])
def promote_fact(
    archive: CurrentArchive, fact_id: str, edit: Edit | None = None, supersedes: str | None = None
) -> dict[str, Any]:
    """Makes a proposed fact memory, with any edits in the body. 409 if it has been decided on."""
    return facts.promote(archive, fact_id, edit, supersedes=supersedes)


@router.post("/api/summaries/facts/{fact_id}/reject", dependencies=[needs(Scope.ADMIN)])
def reject_fact(archive: CurrentArchive, fact_id: str, rejection: Rejection | None = None) -> dict[str, Any]:
    """Keeps a proposed fact out of its project's inbox for good. 409 if it has been decided on."""
    return facts.reject(archive, fact_id, rejection.reason if rejection else None)


@router.get("/api/recall")
def recall(archive: CurrentArchive, q: str, project: str | None = None, limit: Limit = 10) -> list[dict[str, Any]]:
    """Approved facts that match the query `q`, best first, each with why it matched and where it came from."""
    return recall_facts(archive, q, project=project, limit=limit)
