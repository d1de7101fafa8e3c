"""Reads eval runs, finished or not."""

from backbrief.context import Archive
from backbrief.core.evals.report import build_report
from backbrief.core.text import counted
from backbrief.evals import queries as evals
from backbrief.evals.queries import ResultRow
from backbrief.schemas.eval import CaseResult, CaseStatus, Plan, Report, RunListing


def list_runs(archive: Archive, limit: int | None = None) -> list[RunListing]:
    """Lists runs, newest first."""
    with archive.engine.connect() as connection:
        runs = evals.newest_runs(connection, limit)
        progress = {(row.run_id, row.arm): row for row in evals.progress_of(connection, [run.id for run in runs])}
    listings = []
    for run in runs:
        plan = Plan.model_validate(run.plan)
        arms = [progress.get((run.id, arm)) for arm in range(len(plan.arms) or 1)]
        listings.append(
            RunListing(
                id=run.id,
                created_at=run.created_at,
                mode=plan.mode,
                source=plan.source,
                arms=[arm.name for arm in plan.arms],
                judged=plan.judge_chain is not None,
                cases=run.size,
                scored=sum(arm.scored for arm in arms if arm),
                waiting=sum(arm.waiting for arm in arms if arm),
                means=[arm.mean if arm else None for arm in arms],
            )
        )
    return listings


def run_report(archive: Archive, run: object) -> Report:
    """Builds the report of a run, named by its id or by a prefix that only one has."""
    with archive.engine.connect() as connection:
        found = evals.find_run(connection, str(run))
        rows = evals.results_of(connection, found.id)
    report = build_report(Plan.model_validate(found.plan), [_result(row) for row in rows])
    report.run, report.created_at = found.id, found.created_at
    if gone := found.size - len(rows):
        report.warnings.append(f"{counted(gone, 'case')} of this run went with a session that was forgotten.")
    return report


def _result(row: ResultRow) -> CaseResult:
    result = CaseResult.model_validate(row.result)
    if result.status is CaseStatus.WAITING and row.note:
        result.note = f"parked: {row.note}" if row.parked else row.note
    return result
