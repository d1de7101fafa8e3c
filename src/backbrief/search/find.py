"""`search`: finds sessions by what was asked, said, run, touched and summarized."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection

from backbrief.context import Archive
from backbrief.core.search.excerpts import Excerpt, excerpts_of
from backbrief.core.search.words import Term, parse_query, split_words
from backbrief.core.text import one_line
from backbrief.ledger.filters import Filters, filter_conditions
from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.event import Kind
from backbrief.search import embeddings
from backbrief.search import queries as index
from backbrief.search.index import summary_lines
from backbrief.store.rows import AnyRow, tune_for_report

_HITS_SHOWN = 3
_KINDS = ("prompt", "summary", "reply", "command", "file")
_SPOKEN = {Kind.PROMPT: "prompt", Kind.NOTICE: "prompt", Kind.REPLY: "reply"}


@dataclass(frozen=True)
class _Candidate:
    text: str
    kind: str
    session_id: object
    refs: list[str]
    standing: str | None = None


def search(archive: Archive, query: str, filters: Filters, limit: int, offset: int = 0) -> list[dict[str, Any]]:
    """Sessions that have every term somewhere, their subagents included, each with a few `hits`.

    Best first. If there are more than `RANKED_TOGETHER`, that many of the newest come before the rest.
    """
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
        found: list[dict[str, Any]] = to_jsonable_python(_results(connection, shown, wanted))
    if by_meaning:
        return embeddings.with_near_sessions(archive, query, conditions, found, offset + limit)[offset:]
    return found


def _without_filler(connection: Connection, terms: list[Term]) -> list[Term]:
    """Words such as "the" and "how" are not required, unless they are quoted or all that is asked for."""
    filler = index.stop_words_among(connection, [term.words[0] for term in terms])
    kept = [term for term in terms if term.quoted or term.excluded or term.words[1:] or term.words[0] not in filler]
    return kept if any(not term.excluded for term in kept) else terms


def _results(connection: Connection, rows: Sequence[AnyRow], terms: Sequence[Term]) -> list[dict[str, Any]]:
    asked = {word for term in terms for word in term.words}
    # Stemming leaves the first letter alone, so no other word can match.
    initials = {word[0] for word in asked}
    near = [
        (owner, each, {word for word in set(split_words(each.text)) if word[0] in initials})
        for owner, each in _candidates(
            connection, {passage: row.id for row in rows for passage in row.passages if passage}
        )
    ]
    stems = index.stems_of(connection, asked.union(*(words for *_, words in near)))
    sought = {stems[word] for word in asked}
    forms = {word for word, stem in stems.items() if stem in sought}
    hopeful = defaultdict(list)
    for owner, each, words in near:
        if not forms.isdisjoint(words):
            hopeful[owner].append(each)
    return [_result(row, _matched(hopeful[row.id], terms, stems)) for row in rows]


def _matched(
    candidates: Sequence[_Candidate], terms: Sequence[Term], stems: Mapping[str, str]
) -> list[tuple[_Candidate, Excerpt]]:
    """It stops once enough excerpts show every term, since no later one could displace them."""
    matched, complete = [], set()
    for each in sorted(candidates, key=lambda each: _KINDS.index(each.kind)):
        for excerpt in excerpts_of(one_line(each.text), terms, stems):
            matched.append((each, excerpt))
            if len(excerpt.terms) == len(terms):
                complete.add(excerpt.text)
        if len(complete) >= _HITS_SHOWN:
            break
    return matched


def _result(row: AnyRow, matched: list[tuple[_Candidate, Excerpt]]) -> dict[str, Any]:
    result = row._asdict()
    del result["passages"]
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


def _candidates(connection: Connection, owners: Mapping[int, UUID]) -> Iterator[tuple[UUID, _Candidate]]:
    """What the passages hold. `owners` says for which session each was found."""
    for summary in index.summaries_in(connection, list(owners)):
        for line, refs in summary_lines(summary._mapping):
            yield owners[summary.passage], _Candidate(line, "summary", summary.session_id, refs)
    for passage, session_id, seq, kind, standing, is_command, text in index.events_in(connection, list(owners)):
        shown_as = _SPOKEN.get(kind) or ("command" if is_command else "file")
        yield owners[passage], _Candidate(text, shown_as, session_id, [f"e{seq}"], standing)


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
