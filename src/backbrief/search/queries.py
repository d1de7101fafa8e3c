"""Asks the full-text index."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import (
    CTE,
    BigInteger,
    ColumnElement,
    Connection,
    Float,
    Integer,
    RowMapping,
    Subquery,
    case,
    func,
    literal,
    or_,
    select,
    text,
    union_all,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from backbrief.core.search.passages import RANKED_TOGETHER
from backbrief.core.search.query import Term
from backbrief.core.text import one_line
from backbrief.ledger.queries.sessions import TITLE, session, with_project
from backbrief.schemas.event import Kind
from backbrief.schemas.summary import CODING_SESSION
from backbrief.schemas.views import FoundSession
from backbrief.search.index import IS_SEARCHABLE, SEARCHABLE_TEXT, summary_lines
from backbrief.store.tables.derived import cards, summaries
from backbrief.store.tables.ledger import projects, sessions
from backbrief.store.tables.search import search_passages

Conditions = Sequence[ColumnElement[bool]]

FOUND_SESSION = (
    *(session[name] for name in ("id", "harness", "native_id", "subagent", "host", "ended_at")),
    TITLE,
    projects.c.name.label("project"),
    cards.c.card["request"]["text"].astext.label("request"),
)
"""What a result tells of its session, for a query that joins projects and cards."""

_REQUEST_CHARS = 200
_SPOKEN = {Kind.PROMPT: "prompt", Kind.NOTICE: "prompt", Kind.REPLY: "reply"}

_passage, summary = search_passages.c, summaries.c

# `OFFSET 0` keeps the planner to the primary key: it cannot tell that a passage spans few events.
_EVENTS = text(f"""
    SELECT passage.id AS passage, event.* FROM search_passages AS passage CROSS JOIN LATERAL (
        SELECT session_id, seq, kind, standing, detail->>'action' = 'shell' AS is_command, {SEARCHABLE_TEXT} AS text
        FROM archive_messages
        WHERE session_id = passage.session_id AND seq BETWEEN first_seq AND last_seq AND {IS_SEARCHABLE} OFFSET 0
    ) AS event WHERE passage.id = ANY(:passages) ORDER BY event.session_id, seq
""")
_SUMMARIES = text("""
    SELECT passage.id AS passage, summary.* FROM search_passages AS passage
    JOIN agent_summaries AS summary ON summary.id = summary_id WHERE passage.id = ANY(:passages)
""")
_WORDS = "unnest(CAST(:words AS text[])) AS word"
_STEMS = text(f"SELECT word, CAST(to_tsvector('backbrief', word) AS text) AS stem FROM {_WORDS}")
_STOP_WORDS = text(f"SELECT word FROM {_WORDS} WHERE cardinality(ts_lexize('english_stem', word)) = 0")


@dataclass(frozen=True)
class RankedSession:
    session: FoundSession
    """With no hits yet."""
    passages: list[int]
    """The ids of those that show the terms best."""


@dataclass(frozen=True)
class PassageText:
    """An event's searchable text, or a sentence of a summary."""

    passage: int
    session_id: UUID
    kind: str
    text: str
    refs: list[str]
    standing: str | None = None


def found_session(row: RowMapping, **found: Any) -> FoundSession:
    """Builds a result from the `FOUND_SESSION` columns of a row, and from what the search found."""
    columns = {column.name: row[column.name] for column in FOUND_SESSION}
    return FoundSession(**columns | {"request": one_line(row["request"] or "", _REQUEST_CHARS) or None}, **found)


def ranked_sessions(
    connection: Connection, terms: Sequence[Term], prompt_version: str, conditions: Conditions, limit: int
) -> list[RankedSession]:
    """Returns the sessions that match: the newest `RANKED_TOGETHER`, best first, and then the next as many."""
    if not terms:
        return []
    hits = _hits(terms, prompt_version)
    newest = _newest(hits, terms, conditions, -(-limit // RANKED_TOGETHER) * RANKED_TOGETHER)
    scores = _scores(hits, newest, terms).c
    order = (scores.batch, scores.score.desc(), scores.place)
    best = select(*scores).order_by(*order).limit(limit).subquery()
    rows = connection.execute(
        select(*FOUND_SESSION, best.c.score, best.c.passages)
        .select_from(with_project.join(best, best.c.owner == session.id).outerjoin(cards))
        .order_by(best.c.batch, best.c.score.desc(), best.c.place)
    ).mappings()
    return [
        RankedSession(found_session(row, score=round(row["score"], 4), hits=[]), list(filter(None, row["passages"])))
        for row in rows
    ]


def _query(term: Term) -> ColumnElement[str]:
    return func.phraseto_tsquery("backbrief", " ".join(term.words))


def _hits(terms: Sequence[Term], prompt_version: str) -> CTE:
    """Selects a row for each term and passage that has it. A subagent's words count as its parent's."""
    each_term = union_all(
        *(
            select(literal(number).label("term"), _passage.id, _passage.session_id, _passage.summary_id).where(
                _passage.words.bool_op("@@")(_query(term))
            )
            for number, term in enumerate(terms)
        )
    )
    found = each_term.offset(0).subquery()  # or the outdated summaries would be listed anew for each term
    parent = sessions.alias("parent")
    adopted = select(session.id, session.parent_id).join(parent, parent.c.id == session.parent_id)
    child = adopted.where(session.subagent, session.parent_id.is_not(None)).subquery("child")
    outdated = select(summary.id).where(summary.kind == CODING_SESSION, summary.prompt_version != prompt_version)
    return (
        select(found.c.term, found.c.id, func.coalesce(child.c.parent_id, found.c.session_id).label("owner"))
        .outerjoin_from(found, child, child.c.id == found.c.session_id)
        .where(or_(found.c.summary_id.is_(None), found.c.summary_id.not_in(outdated)))
        .cte("hits")
    )


def _newest(hits: CTE, terms: Sequence[Term], conditions: Conditions, most: int) -> Subquery:
    """Selects the newest sessions that have every wanted term and no excluded one. `place` counts from 0."""
    wanted = sum(1 << number for number, term in enumerate(terms) if not term.excluded)
    present = func.bit_or(literal(1, BigInteger).bitwise_lshift(hits.c.term))
    matching = select(hits.c.owner).group_by(hits.c.owner).having(present == literal(wanted, BigInteger))
    # `IS TRUE` keeps this from becoming a join, so that the walk back in time stops once it has enough.
    is_match = session.id.in_(matching).is_(True)
    chosen = (
        select(session.id, session.active_at).select_from(with_project.outerjoin(cards)).where(is_match, *conditions)
    )
    row = chosen.order_by(session.active_at.desc(), session.id).limit(most).subquery().c
    place = func.row_number(type_=Integer).over(order_by=(row.active_at.desc(), row.id)) - 1
    return select(row.id, place.label("place")).subquery("newest")


def _scores(hits: CTE, newest: Subquery, terms: Sequence[Term]) -> Subquery:
    """Scores sessions by each term's best passage, by how many passages have it, and by the most terms in one."""
    query = case({number: _query(term) for number, term in enumerate(terms)}, value=hits.c.term)
    rank = select(func.ts_rank(_passage.words, query, 1)).where(_passage.id == hits.c.id).scalar_subquery()
    together = func.count().over(partition_by=hits.c.id)
    hit = (
        select(hits, newest.c.place, rank.label("rank"), together.label("together"))
        .join(newest, newest.c.id == hits.c.owner)
        .subquery()
        .c
    )
    passages = func.array_agg(aggregate_order_by(hit.id, hit.together.desc(), hit.rank.desc(), hit.id))
    weight = func.max(hit.rank) * (1 + func.ln(func.count(), type_=Float) / 4)
    figures = (weight.label("rank"), func.max(hit.together).label("together"), passages.label("best"))
    term = select(hit.owner, hit.place, *figures).group_by(hit.owner, hit.place, hit.term).subquery().c
    return (
        select(
            term.owner,
            term.place,
            (term.place // RANKED_TOGETHER).label("batch"),
            (func.sum(term.rank) * (1 + func.max(term.together))).label("score"),
            (func.array_agg(term.best[1]) + func.array_agg(term.best[2])).label("passages"),
        )
        .group_by(term.owner, term.place)
        .subquery()
    )


def texts_in(connection: Connection, passages: Collection[int]) -> list[PassageText]:
    """Returns the summaries' sentences and the events that the passages were made from."""
    asked = {"passages": list(passages)}
    texts = [
        PassageText(row["passage"], row["session_id"], "summary", line.text, line.refs)
        for row in connection.execute(_SUMMARIES, asked).mappings()
        for line in summary_lines(row)
    ]
    for passage, session_id, seq, kind, standing, is_command, words in connection.execute(_EVENTS, asked):
        shown_as = _SPOKEN.get(kind) or ("command" if is_command else "file")
        texts.append(PassageText(passage, session_id, shown_as, words, [f"e{seq}"], standing))
    return texts


def stems_of(connection: Connection, words: Collection[str]) -> dict[str, str]:
    return {row.word: row.stem for row in connection.execute(_STEMS, {"words": list(words)})}


def stop_words_among(connection: Connection, words: Collection[str]) -> set[str]:
    return set(connection.scalars(_STOP_WORDS, {"words": list(words)}))
