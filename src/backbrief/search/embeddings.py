"""Keeps the vectors of memory and of sessions current, and asks them. Nothing here runs unless it is turned on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python

from backbrief.context import Archive
from backbrief.core.text import counted, one_line
from backbrief.jobs.runner import JobResult
from backbrief.ledger.queries.forgetting import hold_off_forgetting
from backbrief.llm.embedder import embed
from backbrief.schemas.errors import ConfigError, UnavailableError
from backbrief.schemas.job import Lease
from backbrief.search import vectors
from backbrief.search.index import summary_lines
from backbrief.store.rows import AnyRow

_FACTS_AT_ONCE = 256
_SESSIONS_AT_ONCE = 16
_REQUESTS = 5
_LINE_CHARS = 400
_NEAR_SESSION = 0.3
_FUSION_OFFSET = 10


def embed_job(archive: Archive, _lease: Lease) -> JobResult:
    """One batch. The job stays owed until a run finds nothing stale, and other work gets its turn in between."""
    if not archive.config.embeddings.enabled:
        return JobResult(result="off")
    try:
        fact_count, session_count = embed_some(archive)
    except UnavailableError as error:
        raise ConfigError(str(error)) from error  # which `status` shows, and which does not park the job
    if not fact_count and not session_count:
        return JobResult(result="current")
    return JobResult(
        result="embedded", note=f"{counted(fact_count, 'fact')}, {counted(session_count, 'session')}", done=False
    )


def embed_some(archive: Archive) -> tuple[int, int]:
    """Returns how many facts and sessions. A vector names what it was made from, so writing one twice is harmless."""
    model = _model_key(archive)
    with archive.engine.begin() as connection:
        vectors.prepare(connection)
        facts = vectors.stale_facts(connection, model, _FACTS_AT_ONCE)
        sessions = vectors.stale_sessions(connection, model, archive.config.summaries.prompt_version, _SESSIONS_AT_ONCE)
    lines = [_lines_of(row) for row in sessions]
    texts = [f"{row.subject}: {row.claim}" for row in facts] + [line["text"] for some in lines for line in some]
    made = iter(_embed(archive, texts) if texts else ())
    with archive.engine.begin() as connection:
        forgotten = hold_off_forgetting(connection, [row.session_id for row in sessions])
        vectors.save_facts(connection, model, {row.id: next(made) for row in facts})
        for row, some in zip(sessions, lines, strict=True):
            embedded = [line | {"vector": next(made)} for line in some]
            if row.session_id not in forgotten:
                vectors.save_session(connection, model, row, embedded)
    return len(facts), len(sessions)


def near_facts(archive: Archive, query: str, project_ids: Sequence[UUID] | None, limit: int) -> dict[UUID, float]:
    vector = _ask(archive, query)
    with archive.engine.connect() as connection:
        return vectors.near_facts(connection, _model_key(archive), vector, project_ids, limit)


def with_near_sessions(
    archive: Archive, query: str, conditions: Sequence[Any], found: list[dict[str, Any]], limit: int
) -> list[dict[str, Any]]:
    """Fuses the results of `search` with the sessions that are nearest in meaning, by reciprocal rank."""
    vector = _ask(archive, query)
    with archive.engine.connect() as connection:
        near = vectors.near_sessions(connection, _model_key(archive), vector, conditions, _NEAR_SESSION, limit)
    fused = {each["id"]: each | {"score": 1 / (_FUSION_OFFSET + rank)} for rank, each in enumerate(found)}
    for rank, row in enumerate(near, 1):
        result = fused.setdefault(str(row.id), _as_result(row))
        result["score"] += 1 / (_FUSION_OFFSET + rank)
        result["similarity"] = round(row.similarity, 2)
    best = sorted(fused.values(), key=lambda each: -each["score"])[:limit]
    return [each | {"score": round(each["score"], 4)} for each in best]


def _as_result(row: AnyRow) -> dict[str, Any]:
    result: dict[str, Any] = to_jsonable_python(row._asdict())
    hit = {name: result.pop(name) for name in ("kind", "session_id", "refs", "text")}
    hit |= {"subagent": False, "standing": None, "highlights": [], "by_meaning": True}
    return result | {"request": one_line(row.request or "", 200) or None, "score": 0, "hits": [hit]}


def _lines_of(row: AnyRow) -> list[dict[str, Any]]:
    said = [("prompt", quote["text"], quote["refs"]) for quote in (row.requests or [])[:_REQUESTS]]
    said += [("reply", row.reply["text"], row.reply["refs"])] if row.reply else []
    said += [("summary", *line) for line in summary_lines(row._mapping)] if row.done is not None else []
    return [{"kind": kind, "text": one_line(text, _LINE_CHARS), "refs": refs} for kind, text, refs in said]


def _ask(archive: Archive, query: str) -> list[float]:
    with archive.engine.begin() as connection:
        vectors.prepare(connection)
    return _embed(archive, [query])[0]


def _model_key(archive: Archive) -> str:
    return f"{archive.config.embeddings.model} {archive.config.embeddings.pooling}"


def _embed(archive: Archive, texts: Sequence[str]) -> list[list[float]]:
    settings, chosen = archive.settings, archive.config.embeddings
    folder = settings.resolve(Path(chosen.model))
    is_folder = folder.is_dir() or chosen.model.startswith((".", "/", "~"))
    return embed(folder if is_folder else chosen.model, chosen.pooling, settings.home / "models", texts)
