"""`search`: finds sessions by what was asked, said, run, touched and summarized."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection

from backbrief.core.search.excerpts import Excerpt, excerpts_of
from backbrief.core.search.words import Term, parse_query, split_words
from backbrief.core.text import one_line
from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.event import Kind
from backbrief.services import embeddings
from backbrief.services.archive import Archive
from backbrief.services.reading import Filters, filter_conditions
from backbrief.store import search as index
from backbrief.store.rows import AnyRow, tune_for_report
from backbrief.store.search_index import summary_lines

_HITS_SHOWN = 3
_KINDS = ("prompt", "summary", "reply", "command", "file")


@dataclass(frozen=True)
class _Candidate:
    line: str
    kind: str
    session_id: object
    refs: list[str]
    standing: str | None = None


def search(archive: Archive, query: str, filters: Filters, limit: int, offset: int = 0) -> list[dict[str, Any]]:
    """Sessions that have every term somewhere, their subagents included. Best first, each with a few `hits`."""
    terms = parse_query(query)
    if terms and all(term.excluded for term in terms):
        raise BackbriefError("The query only excludes. Add a word to look for.")
    with archive.engine.connect() as connection:
        tune_for_report(connection)
        conditions = filter_conditions(connection, replace(filters, subagents=True))
        terms = _without_filler(connection, terms)
        version = archive.config.summaries.prompt_version
        rows = index.ranked_sessions(connection, terms, version, conditions, offset + limit)
        wanted = [term for term in terms if not term.excluded]
        # Quotes and exclusions ask for exact words, which nearness in meaning cannot promise.
        by_meaning = archive.config.embeddings.enabled and terms and not any(t.quoted or t.excluded for t in terms)
        shown = rows if by_meaning else rows[offset:]
        found: list[dict[str, Any]] = to_jsonable_python([_result(connection, row, wanted) for row in shown])
    if by_meaning:
        return embeddings.with_near_sessions(archive, query, conditions, found, offset + limit)[offset:]
    return found


def _without_filler(connection: Connection, terms: list[Term]) -> list[Term]:
    """Words such as "the" and "how" are not required, unless they are quoted or all that is asked for."""
    filler = index.stop_words_among(connection, [term.words[0] for term in terms])
    kept = [term for term in terms if term.quoted or term.excluded or term.words[1:] or term.words[0] not in filler]
    return kept if any(not term.excluded for term in kept) else terms


def _result(connection: Connection, row: AnyRow, terms: Sequence[Term]) -> dict[str, Any]:
    result = row._asdict()
    candidates = list(_candidates(connection, [each for each in result.pop("passages") if each]))
    asked = {word for term in terms for word in term.words}
    # Stemming leaves the first letter alone, so no other word can match.
    initials = {word[0] for word in asked}
    near = [{word for word in split_words(each.line) if word[0] in initials} for each in candidates]
    stems = index.stems_of(connection, asked.union(*near))
    sought = {stems[word] for word in asked}
    hopeful = [each for each, words in zip(candidates, near, strict=True) if sought & {stems[word] for word in words}]
    matched = [(each, excerpt) for each in hopeful for excerpt in excerpts_of(each.line, terms, stems)]
    hits = [
        {
            "kind": each.kind,
            "session_id": each.session_id,
            "subagent": row.subagent or each.session_id != row.id,
            "refs": each.refs,
            "standing": each.standing,
            "text": excerpt.text,
            "highlights": excerpt.highlights,
        }
        for each, excerpt in _most_telling(matched)
    ]
    return result | {"request": one_line(row.request or "", 200) or None, "score": round(row.score, 4), "hits": hits}


def _candidates(connection: Connection, passages: Sequence[int]) -> Iterator[_Candidate]:
    for summary in index.summaries_in(connection, passages):
        for line, refs in summary_lines(summary._mapping):
            yield _Candidate(one_line(line), "summary", summary.session_id, refs)
    for event in index.events_in(connection, passages):
        spoken = {Kind.PROMPT: "prompt", Kind.NOTICE: "prompt", Kind.REPLY: "reply"}.get(event.kind)
        kind = spoken or ("command" if event.is_command else "file")
        yield _Candidate(one_line(event.text), kind, event.session_id, [f"e{event.seq}"], event.standing)


def _most_telling(matched: list[tuple[_Candidate, Excerpt]]) -> Iterator[tuple[_Candidate, Excerpt]]:
    """Each adds the most terms that none before it shows."""
    shown: set[Term] = set()
    for _ in range(_HITS_SHOWN):
        if not matched:
            return
        best = max(matched, key=lambda hit: (len(hit[1].terms - shown), len(hit[1].terms), -_KINDS.index(hit[0].kind)))
        shown |= best[1].terms
        matched = [hit for hit in matched if hit[1].text != best[1].text]
        yield best
