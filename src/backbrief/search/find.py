"""`search`: finds sessions by what was asked, said, run, touched and summarized."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from backbrief.context import Archive
from backbrief.core.search.excerpts import Excerpt, excerpts_of
from backbrief.core.search.query import Term, parse_query
from backbrief.core.text import one_line
from backbrief.core.words import split_words
from backbrief.ledger.filters import Filters, filter_conditions
from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.views import FoundSession, SearchHit
from backbrief.search import embeddings, queries
from backbrief.search.queries import PassageText, RankedSession
from backbrief.store.rows import tune_for_report

_HITS_SHOWN = 3
_KINDS = ("prompt", "summary", "reply", "command", "file")


def search(archive: Archive, query: str, filters: Filters, limit: int, offset: int = 0) -> list[FoundSession]:
    """Finds the sessions that have every term somewhere, their subagents included, each with a few `hits`.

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
        ranked = queries.ranked_sessions(connection, terms, version, conditions, offset + limit)
        wanted = [term for term in terms if not term.excluded]
        # Quotes and exclusions ask for exact words, which nearness in meaning cannot promise.
        by_meaning = archive.config.embeddings.enabled and terms and not any(t.quoted or t.excluded for t in terms)
        shown = ranked if by_meaning else ranked[offset:]
        found = _results(connection, shown, wanted)
    if by_meaning:
        return embeddings.with_near_sessions(archive, query, conditions, found, offset + limit)[offset:]
    return found


def _without_filler(connection: Connection, terms: list[Term]) -> list[Term]:
    """Drops words such as "the" and "how", unless they are quoted or all that is asked for."""
    filler = queries.stop_words_among(connection, [term.words[0] for term in terms])
    kept = [term for term in terms if term.quoted or term.excluded or term.words[1:] or term.words[0] not in filler]
    return kept if any(not term.excluded for term in kept) else terms


def _results(connection: Connection, ranked: Sequence[RankedSession], terms: Sequence[Term]) -> list[FoundSession]:
    """Gives each session the excerpts that show the terms."""
    owners = {passage: each.session.id for each in ranked for passage in each.passages}
    asked = {word for term in terms for word in term.words}
    # Stemming leaves the first letter alone, so no other word can match.
    initials = {word[0] for word in asked}
    near = [
        (each, {word for word in set(split_words(each.text)) if word[0] in initials})
        for each in queries.texts_in(connection, owners)
    ]
    stems = queries.stems_of(connection, asked.union(*(words for _, words in near)))
    sought = {stems[word] for word in asked}
    forms = {word for word, stem in stems.items() if stem in sought}
    candidates = defaultdict(list)
    for each, words in near:
        if not forms.isdisjoint(words):
            candidates[owners[each.passage]].append(each)
    return [_with_hits(each.session, _matched(candidates[each.session.id], terms, stems)) for each in ranked]


def _matched(
    candidates: Sequence[PassageText], terms: Sequence[Term], stems: Mapping[str, str]
) -> list[tuple[PassageText, Excerpt]]:
    """Cuts excerpts from the texts, until enough of them show every term: no later one could displace those."""
    matched, complete = [], set()
    for each in sorted(candidates, key=lambda each: _KINDS.index(each.kind)):
        for excerpt in excerpts_of(one_line(each.text), terms, stems):
            matched.append((each, excerpt))
            if len(excerpt.terms) == len(terms):
                complete.add(excerpt.text)
        if len(complete) >= _HITS_SHOWN:
            break
    return matched


def _with_hits(session: FoundSession, matched: list[tuple[PassageText, Excerpt]]) -> FoundSession:
    hits = [
        SearchHit(
            kind=each.kind,
            session_id=each.session_id,
            subagent=session.subagent or each.session_id != session.id,
            refs=each.refs,
            standing=each.standing,
            text=excerpt.text,
            highlights=excerpt.highlights,
        )
        for each, excerpt in _best_excerpts(matched)
    ]
    return session.model_copy(update={"hits": hits})


def _best_excerpts(matched: list[tuple[PassageText, Excerpt]]) -> Iterator[tuple[PassageText, Excerpt]]:
    """Picks the excerpts to show. Each adds the most terms that none before it has."""
    shown: set[Term] = set()
    for _ in range(_HITS_SHOWN):
        if not matched:
            return
        best = max(matched, key=lambda hit: (len(hit[1].terms - shown), len(hit[1].terms), -_KINDS.index(hit[0].kind)))
        shown |= best[1].terms
        matched = [hit for hit in matched if hit[1].text != best[1].text]
        yield best
