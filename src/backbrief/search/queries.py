"""Asks the full-text index."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import (
    CTE,
    BigInteger,
    Connection,
    Float,
    Integer,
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
from backbrief.core.search.words import Term
from backbrief.ledger.queries.sessions import session, with_project
from backbrief.schemas.summary import CODING_SESSION
from backbrief.search.index import IS_SEARCHABLE, SEARCHABLE_TEXT
from backbrief.store.rows import AnyRow
from backbrief.store.tables.derived import cards, summaries
from backbrief.store.tables.ledger import projects, sessions
from backbrief.store.tables.search import search_passages

FOUND_SESSION = (
    *(session[name] for name in ("id", "harness", "native_id", "subagent", "host", "title", "ended_at")),
    projects.c.name.label("project"),
    cards.c.card["request"]["text"].astext.label("request"),
)
"""What a result tells of its session, for a query that joins projects and cards."""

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


def ranked_sessions(
    connection: Connection, terms: Sequence[Term], prompt_version: str, conditions: Sequence[Any], limit: int
) -> Sequence[AnyRow]:
    """The newest `RANKED_TOGETHER` that match, best first, then the next. Each has the passages that show it best."""
    if not terms:
        return []
    hits = _hits(terms, prompt_version)
    newest = _newest(hits, terms, conditions, -(-limit // RANKED_TOGETHER) * RANKED_TOGETHER)
    scores = _scores(hits, newest, terms).c
    order = (scores.batch, scores.score.desc(), scores.place)
    best = select(*scores).order_by(*order).limit(limit).subquery()
    return connection.execute(
        select(*FOUND_SESSION, best.c.score, best.c.passages)
        .select_from(with_project.join(best, best.c.owner == session.id).outerjoin(cards))
        .order_by(best.c.batch, best.c.score.desc(), best.c.place)
    ).all()


def _query(term: Term) -> Any:
    return func.phraseto_tsquery("backbrief", " ".join(term.words))


def _hits(terms: Sequence[Term], prompt_version: str) -> CTE:
    """A row for each term and passage that has it. A subagent's words count as its parent's."""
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


def _newest(hits: CTE, terms: Sequence[Term], conditions: Sequence[Any], most: int) -> Subquery:
    """Of the sessions with every term that is wanted and no other. `place` counts from 0."""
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
    """By the best passage for each term, by how many passages have it, and by the most terms that one passage holds."""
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


def events_in(connection: Connection, passages: Sequence[int]) -> Sequence[AnyRow]:
    return connection.execute(_EVENTS, {"passages": list(passages)}).all()


def summaries_in(connection: Connection, passages: Sequence[int]) -> Sequence[AnyRow]:
    return connection.execute(_SUMMARIES, {"passages": list(passages)}).all()


def stems_of(connection: Connection, words: Collection[str]) -> dict[str, str]:
    return {row.word: row.stem for row in connection.execute(_STEMS, {"words": list(words)})}


def stop_words_among(connection: Connection, words: Collection[str]) -> set[str]:
    return set(connection.scalars(_STOP_WORDS, {"words": list(words)}))
