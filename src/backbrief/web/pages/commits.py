"""The list of commits, one commit, and one pull request."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from backbrief.commits import views
from backbrief.core.commits.markdown import standing_of
from backbrief.sessions import browsing
from backbrief.web.pages.visit import CurrentVisit, PageQuery, render

_A_PAGE = 50

router = APIRouter()


class _CommitQuery(PageQuery):
    project: str | None = None


Chosen = Annotated[_CommitQuery, Query()]


@router.get("/commits")
def commits_page(visit: CurrentVisit, chosen: Chosen) -> Response:
    found = views.commits(visit.archive, project=chosen.project, limit=_A_PAGE + 1, offset=(chosen.page - 1) * _A_PAGE)
    facets = browsing.facets(visit.archive)
    return render(
        visit, "commits.html", commits=found[:_A_PAGE], has_more=len(found) > _A_PAGE, chosen=chosen, facets=facets
    )


@router.get("/commits/{sha}")
def commit_page(visit: CurrentVisit, sha: str, chosen: Chosen) -> Response:
    commit = views.commit(visit.archive, sha=sha, project=chosen.project)
    return render(visit, "commit.html", commit=commit, standing=standing_of(commit))


@router.get("/pull-requests/{name:path}")
def pull_request_page(visit: CurrentVisit, name: str, chosen: Chosen) -> Response:
    return render(
        visit, "pull_request.html", found=views.pull_request(visit.archive, name=name, project=chosen.project)
    )
