"""The reads about evals. Their docstrings describe their routes."""

from backbrief.context import Archive
from backbrief.evals.reports import list_runs, run_report
from backbrief.schemas.eval import Report, RunListing
from backbrief.schemas.views import Limit


def runs(archive: Archive, *, limit: Limit = 50) -> list[RunListing]:
    """Eval runs, finished or not, newest first."""
    return list_runs(archive, limit)


def report(archive: Archive, *, run: str) -> Report:
    """A run's scores and findings, by its id or a unique prefix."""
    return run_report(archive, run)
