"""What needs a person: the stand-up, the open items and the running agents."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from backbrief.core.standup.render import by_project, span_of
from backbrief.core.standup.states import worst_first
from backbrief.digest import open_items, standup
from backbrief.ledger.filters import Filters
from backbrief.live import processes
from backbrief.schemas.standup import FINISHED, UNJUDGED
from backbrief.schemas.views import Span
from backbrief.sessions import browsing
from backbrief.web.pages.visit import CurrentVisit, PageQuery, render

_ITEMS_A_PAGE = 50

router = APIRouter()


class _StandupQuery(PageQuery):
    hours: Span = 24
    project: str | None = None


class _OpenItemsQuery(PageQuery):
    project: str | None = None
    host: str | None = None


@router.get("/")
def stand_up(visit: CurrentVisit, chosen: Annotated[_StandupQuery, Query()]) -> Response:
    filters = Filters(project=chosen.project, since_hours=chosen.hours)
    digest = standup.digest_without_texts(visit.archive, filters, visit.tz)
    return render(
        visit,
        "standup.html",
        chosen=chosen,
        period=span_of(chosen.hours),
        digest=digest,
        contradicted=[(each, claim) for each in digest.sessions for claim in each.contradicted],
        troubled=worst_first(digest.sessions),
        finished=by_project(each for each in digest.sessions if each.state == FINISHED),
        unjudged=by_project(each for each in digest.sessions if each.state in UNJUDGED),
        running=processes.list_live(visit.archive),
    )


@router.get("/open")
def open_(visit: CurrentVisit, chosen: Annotated[_OpenItemsQuery, Query()]) -> Response:
    offset = (chosen.page - 1) * _ITEMS_A_PAGE
    found = open_items.open_items(
        visit.archive, project=chosen.project, host=chosen.host, limit=_ITEMS_A_PAGE, offset=offset
    )
    more = offset + _ITEMS_A_PAGE < found.total
    return render(visit, "open.html", chosen=chosen, found=found, has_more=more, facets=browsing.facets(visit.archive))


@router.get("/live")
def running(visit: CurrentVisit) -> Response:
    return render(visit, "live.html", running=processes.list_live(visit.archive))
