"""One session, and the whole text of an event that was clipped."""

from math import ceil
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response

from backbrief.core.card import overview, wording
from backbrief.core.summary.markdown import coverage_text
from backbrief.digest import open_items
from backbrief.schemas.summary import LISTS, Coverage
from backbrief.sessions import browsing, views
from backbrief.web.pages.templating import EVENTS_A_PAGE
from backbrief.web.pages.visit import CurrentVisit, PageQuery, render

_CHARS_A_PAGE = 200_000

router = APIRouter()


class _ArtifactQuery(PageQuery):
    """The event to lead back to: many can share one artifact."""

    session: UUID | None = None
    ref: str | None = None


@router.get("/sessions/{session:path}")
def session_page(visit: CurrentVisit, session: str, chosen: Annotated[PageQuery, Query()]) -> Response:
    archive = visit.archive
    outline = browsing.outline(archive, session=session)
    name, first = str(outline.id), (chosen.page - 1) * EVENTS_A_PAGE + 1
    refs = f"e{first}-e{first + EVENTS_A_PAGE - 1}"
    card = views.card(archive, session=name)
    standing = open_items.standings_of(archive, [outline.id]).get(outline.id)
    return render(
        visit,
        "session.html",
        outline=outline,
        card=card,
        overview=overview,
        wording=wording,
        why=views.why(archive, session=name),
        lists=LISTS,
        closed={each.item.text: each.closed_by for each in standing.items if each.closed_by} if standing else {},
        coverage=lambda summary: coverage_text(Coverage(**summary.coverage)),
        events=views.events(archive, session=name, refs=refs) if outline.last_seq else [],
        page=chosen.page,
        pages=ceil(outline.last_seq / EVENTS_A_PAGE),
    )


@router.get("/artifacts/{sha}")
def artifact_page(visit: CurrentVisit, sha: str, chosen: Annotated[_ArtifactQuery, Query()]) -> Response:
    artifact, end = views.artifact(visit.archive, sha=sha), chosen.page * _CHARS_A_PAGE
    text, more = artifact.content[end - _CHARS_A_PAGE : end], len(artifact.content) > end
    return render(visit, "artifact.html", artifact=artifact, text=text, chosen=chosen, has_more=more)
