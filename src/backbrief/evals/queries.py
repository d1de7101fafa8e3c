"""Reads and writes eval runs and their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Text, and_, cast, func, insert, select, update

from backbrief.core.storable import storable, storable_json
from backbrief.jobs.queries import is_owed, is_parked, job
from backbrief.schemas.errors import BackbriefError, NotFoundError
from backbrief.schemas.eval import CaseResult, CaseStatus, Plan
from backbrief.schemas.job import JobKind
from backbrief.schemas.summary import Answer
from backbrief.store.rows import fetch_all, fetch_one
from backbrief.store.tables.evals import eval_runs, eval_scores
from backbrief.store.tables.jobs import jobs

run, score = eval_runs.c, eval_scores.c


@dataclass(frozen=True, slots=True)
class RunRow:
    """A row of `eval_runs`."""

    id: UUID
    plan: dict[str, Any]
    size: int
    created_at: datetime


@dataclass(frozen=True, slots=True)
class ArmProgress:
    """How far one arm of a run has come."""

    run_id: UUID
    arm: int
    scored: int
    waiting: int
    mean: float | None


@dataclass(frozen=True, slots=True)
class ResultRow:
    """A case's result, with what its job last said while it is still owed."""

    id: UUID
    result: dict[str, Any]
    note: str | None
    parked: bool | None


@dataclass(frozen=True, slots=True)
class CaseRow:
    """What the job of one case needs: its row of `eval_scores`, and its run's plan."""

    id: UUID
    arm: int
    session_id: UUID | None
    summary_id: UUID | None
    golden_case: dict[str, Any] | None
    local_only: bool
    segments: dict[str, Any]
    result: dict[str, Any]
    status: str
    plan: dict[str, Any]


def add_run(connection: Connection, run_id: UUID, plan: Plan, rows: Sequence[Mapping[str, Any]]) -> None:
    document = storable_json(plan.model_dump(mode="json"))
    connection.execute(insert(eval_runs).values(id=run_id, plan=document, size=len(rows)))
    connection.execute(insert(eval_scores).values(run_id=run_id), rows)


def find_run(connection: Connection, name: str) -> RunRow:
    """Finds a run by its id, or by a prefix that only one has."""
    begins = cast(run.id, Text).startswith(storable(name.strip().lower()), autoescape=True)
    rows = fetch_all(connection, RunRow, select(eval_runs).where(begins).limit(2)) if name.strip() else []
    if not rows:
        raise NotFoundError(f"No eval run is named {name}. `backbrief summarize-eval --runs` lists them.")
    if len(rows) > 1:
        raise BackbriefError(f"{name} fits more than one eval run. Give more of the id.")
    return rows[0]


def newest_runs(connection: Connection, limit: int | None) -> list[RunRow]:
    return fetch_all(connection, RunRow, select(eval_runs).order_by(run.created_at.desc()).limit(limit))


def progress_of(connection: Connection, run_ids: Sequence[UUID]) -> list[ArmProgress]:
    query = select(
        score.run_id,
        score.arm,
        func.count().filter(score.status == CaseStatus.SCORED).label("scored"),
        func.count().filter(score.status == CaseStatus.WAITING).label("waiting"),
        func.avg(score.score).label("mean"),
    )
    return fetch_all(
        connection, ArmProgress, query.where(score.run_id == func.any(run_ids)).group_by(score.run_id, score.arm)
    )


def results_of(connection: Connection, run_id: UUID) -> list[ResultRow]:
    own_job = and_(job.kind == JobKind.EVAL, job.subject == cast(score.id, Text), is_owed)
    query = select(score.id, score.result, job.note, is_parked.label("parked")).outerjoin(jobs, own_job)
    return fetch_all(connection, ResultRow, query.where(score.run_id == run_id).order_by(score.position, score.arm))


def get_case(connection: Connection, score_id: UUID) -> CaseRow | None:
    columns = score[
        "id", "arm", "session_id", "summary_id", "golden_case", "local_only", "segments", "result", "status"
    ]
    return fetch_one(connection, CaseRow, select(*columns, run.plan).join(eval_runs).where(score.id == score_id))


def result_values(result: CaseResult) -> dict[str, Any]:
    return {"result": storable_json(result.model_dump(mode="json")), "status": result.status, "score": result.score}


def save_result(connection: Connection, score_id: UUID, result: CaseResult) -> None:
    scored_at = func.now() if result.status is CaseStatus.SCORED else None
    values = result_values(result) | {"scored_at": scored_at}
    connection.execute(update(eval_scores).where(score.id == score_id).values(values))


def keep_progress(connection: Connection, score_id: UUID, result: CaseResult, segments: Mapping[str, Answer]) -> None:
    """Saves the answers paid for so far. It needs no lease, as it cannot touch a case that has ended."""
    values = result_values(result) | {"segments": {key: note.model_dump(mode="json") for key, note in segments.items()}}
    connection.execute(update(eval_scores).where(score.id == score_id, score.status == CaseStatus.WAITING), values)


def set_plan(connection: Connection, run_id: UUID, plan: Plan) -> None:
    connection.execute(update(eval_runs).where(run.id == run_id).values(plan=plan.model_dump(mode="json")))
