"""The inbox of proposed facts, and memory."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from backbrief.memory import views
from backbrief.schemas.fact import FactStatus
from backbrief.schemas.summary import FactKind
from backbrief.sessions import browsing
from backbrief.web.pages.visit import CurrentVisit, PageQuery, render

_FACTS_A_PAGE = 15

router = APIRouter()


class _FactsQuery(PageQuery):
    status: FactStatus = FactStatus.PROPOSED
    project: str | None = None
    q: str = ""


@router.get("/facts")
def facts(visit: CurrentVisit, chosen: Annotated[_FactsQuery, Query()]) -> Response:
    archive, offset = visit.archive, (chosen.page - 1) * _FACTS_A_PAGE
    found = (
        views.recall(archive, query=chosen.q, project=chosen.project, limit=_FACTS_A_PAGE)
        if chosen.q.strip() and chosen.status is FactStatus.PROMOTED
        else views.listed(archive, status=chosen.status, project=chosen.project, limit=_FACTS_A_PAGE + 1, offset=offset)
    )
    return render(
        visit,
        "facts.html",
        chosen=chosen,
        facets=browsing.facets(archive),
        facts=found[:_FACTS_A_PAGE],
        has_more=len(found) > _FACTS_A_PAGE,
        kinds=list(FactKind),
    )
