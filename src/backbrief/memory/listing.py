"""Facts as commands, pages and the API show them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, func, select

from backbrief.context import Archive
from backbrief.core.memory.known_context import sentences_of
from backbrief.core.memory.similarity import Similarity, compare
from backbrief.core.summary.vocabulary import vocabulary_of
from backbrief.core.text import one_line
from backbrief.ledger.queries.entries import read_entries
from backbrief.memory.queries import facts
from backbrief.memory.queries.facts import FactRow, fact, memory, sighting
from backbrief.schemas.fact import FactStatus
from backbrief.store.rows import fetch_all

Fact = dict[str, Any]

_SOURCES_SHOWN = 10
_EXCERPTS = 3
_EXCERPT_CHARS = 400


def approved(archive: Archive, project: str | None = None, *, limit: int | None = None) -> list[Fact]:
    """Memory, the most often seen first. A project's includes the facts that hold in every project."""
    return list_facts(archive, FactStatus.PROMOTED, project=project, limit=limit)


def list_facts(
    archive: Archive, status: FactStatus | None, *, project: str | None = None, limit: int | None = 50, offset: int = 0
) -> list[Fact]:
    """Lists the facts of a `status`, or all, the most often seen first. A proposed one comes with its evidence."""
    seen = select(func.count(sighting.session_id.distinct())).where(sighting.fact_id == fact.id).scalar_subquery()
    query = facts.FACTS.order_by(func.greatest(seen, 1).desc(), fact.created_at.desc(), fact.id)
    with archive.engine.connect() as connection:
        if status:
            query = query.where(fact.status == status)
        if project:
            everywhere = fact.project_id.is_(None) & (fact.status == FactStatus.PROMOTED)
            query = query.where(fact.project_id.in_(facts.project_ids(connection, project)) | everywhere)
        rows = fetch_all(connection, FactRow, query.limit(limit).offset(offset))
        return [
            each | _for_review(connection, row) if row.status == FactStatus.PROPOSED else each
            for row, each in zip(rows, described(connection, rows), strict=True)
        ]


def show(archive: Archive, name: str) -> Fact:
    """One fact with its evidence and relations, the `wordings` that were taken for it, and the `history` before it."""
    with archive.engine.connect() as connection:
        row = facts.find(connection, name)
        wordings = select(sighting.claim).where(sighting.fact_id == row.id, sighting.claim != row.claim).distinct()
        more = {
            "wordings": sorted(connection.scalars(wordings)),
            "history": described(connection, _earlier(connection, row)),
        }
        return described(connection, [row])[0] | _for_review(connection, row) | more


def described(connection: Connection, rows: Sequence[FactRow]) -> list[Fact]:
    sources: dict[UUID, dict[UUID, list[str]]] = defaultdict(dict)
    for row in rows:
        if row.session_id and not row.source_lost_at:
            sources[row.id][row.session_id] = row.refs
    seen = select(sighting.fact_id, sighting.session_id, sighting.refs).order_by(sighting.seen_at, sighting.session_id)
    for fact_id, session_id, refs in connection.execute(seen.where(sighting.fact_id == func.any([r.id for r in rows]))):
        sources[fact_id].setdefault(session_id, refs)
    found: list[Fact] = to_jsonable_python([asdict(row) | _sources_seen(sources[row.id]) for row in rows])
    return found


def _sources_seen(refs_by_session: dict[UUID, list[str]]) -> Fact:
    sources = [{"session_id": session_id, "refs": refs} for session_id, refs in refs_by_session.items()]
    return {"seen_in": len(sources), "sources": sources[:_SOURCES_SHOWN]}


def relations(connection: Connection, row: FactRow) -> dict[str, list[Fact]]:
    """Finds the facts that conflict with this one, and those that are similar to it."""
    found: dict[str, list[Fact]] = {"conflicts": [], "similar": []}
    for other in sorted(facts.near(connection, row.project_id, row.claim), key=lambda each: each.created_at):
        similarity = compare(row.claim, other.claim)
        if other.id != row.id and similarity is not Similarity.UNRELATED:
            brief = {"id": str(other.id), "status": other.status, "subject": other.subject, "claim": other.claim}
            if similarity is not Similarity.CONFLICT:
                found["similar"].append(brief)
            elif other.status in (FactStatus.PROPOSED, FactStatus.PROMOTED):
                found["conflicts"].append(brief)
    return found


def _for_review(connection: Connection, row: FactRow) -> Fact:
    seqs = [int(ref[1:]) for ref in row.refs[:_EXCERPTS]]
    entries = read_entries(connection, row.session_id, seqs) if row.session_id else ()
    evidence = [
        {"session_id": str(row.session_id), "ref": each.ref, "kind": each.kind, "text": _excerpt(each.text, row.claim)}
        for each in entries
    ]
    return {"evidence": evidence, **relations(connection, row)}


def _excerpt(text: str, claim: str) -> str:
    """The part of an event that has the most of the claim's words."""
    if len(text) > _EXCERPT_CHARS:
        wanted = vocabulary_of(claim)
        text = max(sentences_of(text), key=lambda each: len(wanted & vocabulary_of(each)), default=text)
    return one_line(text, _EXCERPT_CHARS)


def _earlier(connection: Connection, row: FactRow) -> list[FactRow]:
    """The facts that this one superseded, the latest first."""
    found: list[FactRow] = []
    ids = [row.id]
    while ids := list(connection.scalars(select(memory.id).where(memory.superseded_by.in_(ids)))):
        found += facts.get_many(connection, ids)
    return found
