"""How Backbrief itself is doing: its evals and its fleet."""

from fastapi import APIRouter, Response

from backbrief.admin import views
from backbrief.core.evals.markdown import case_table, closing_lines
from backbrief.evals.views import report, runs
from backbrief.web.pages.visit import CurrentVisit, render

router = APIRouter()


@router.get("/evals")
def evals_page(visit: CurrentVisit) -> Response:
    return render(visit, "evals.html", runs=runs(visit.archive))


@router.get("/evals/{run}")
def eval_page(visit: CurrentVisit, run: str) -> Response:
    found = report(visit.archive, run=run)
    headings, rows = case_table(found)
    return render(visit, "eval.html", report=found, headings=headings, rows=rows, closing=list(closing_lines(found)))


@router.get("/fleet")
def fleet(visit: CurrentVisit) -> Response:
    return render(visit, "fleet.html", status=views.status(visit.archive), providers=views.providers(visit.archive))
