"""Asks the full-text index."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Float, Integer, Uuid, column, select, text
from sqlalchemy.dialects.postgresql import ARRAY

from backbrief.core.search.words import Term
from backbrief.store.rows import AnyRow
from backbrief.store.search_index import IS_SEARCHABLE, SEARCHABLE_TEXT
from backbrief.store.sessions import session, with_project
from backbrief.store.tables.derived import cards
from backbrief.store.tables.ledger import projects

# A subagent's words count as its parent's. A session scores by the best passage for each term, by how many passages
# have it, and by the most terms that one passage holds.
_MATCHES = text("""
    WITH terms AS MATERIALIZED (
        SELECT phraseto_tsquery('backbrief', phrase) AS query, excluded, term
        FROM unnest(CAST(:phrases AS text[]), CAST(:excluded AS boolean[]))
            WITH ORDINALITY AS t (phrase, excluded, term)
    ), hits AS (
        SELECT coalesce(parent.id, own.id) AS session_id, term, excluded, passage.id,
               ts_rank(words, query, 1) AS rank, count(*) OVER (PARTITION BY passage.id) AS together
        FROM terms JOIN search_passages AS passage ON words @@ query
        JOIN archive_sessions AS own ON own.id = passage.session_id
        LEFT JOIN archive_sessions AS parent ON parent.id = own.parent_id AND own.subagent
        WHERE summary_id IS NULL OR summary_id IN (
            SELECT id FROM agent_summaries WHERE prompt_version = :version OR kind <> 'coding_session'
        )
    ), by_term AS (
        SELECT session_id, excluded, max(rank) * (1 + ln(count(*)) / 4) AS rank, max(together) AS together,
               (array_agg(id ORDER BY together DESC, rank DESC, id))[1:2] AS best
        FROM hits GROUP BY session_id, term, excluded
    )
    SELECT session_id, sum(rank) * (1 + max(together)) AS score,
           array_agg(best[1]) || array_agg(best[2]) AS passages
    FROM by_term GROUP BY session_id HAVING NOT bool_or(excluded) AND count(*) = :required
""").columns(column("session_id", Uuid), column("score", Float), column("passages", ARRAY(Integer)))

# `OFFSET 0` keeps the planner to the primary key: it cannot tell that a passage spans few events.
_EVENTS = text(f"""
    SELECT event.* FROM search_passages AS passage CROSS JOIN LATERAL (
        SELECT session_id, seq, kind, standing, detail->>'action' = 'shell' AS is_command, {SEARCHABLE_TEXT} AS text
        FROM archive_messages
        WHERE session_id = passage.session_id AND seq BETWEEN first_seq AND last_seq AND {IS_SEARCHABLE} OFFSET 0
    ) AS event WHERE passage.id = ANY(:passages) ORDER BY event.session_id, seq
""")
_SUMMARIES = text("""
    SELECT * FROM agent_summaries WHERE id IN (SELECT summary_id FROM search_passages WHERE id = ANY(:passages))
""")
_WORDS = "unnest(CAST(:words AS text[])) AS word"
_STEMS = text(f"SELECT word, CAST(to_tsvector('backbrief', word) AS text) AS stem FROM {_WORDS}")
_STOP_WORDS = text(f"SELECT word FROM {_WORDS} WHERE cardinality(ts_lexize('english_stem', word)) = 0")


def ranked_sessions(
    connection: Connection, terms: Sequence[Term], prompt_version: str, conditions: Sequence[Any], limit: int
) -> Sequence[AnyRow]:
    """Best first, each with the ids of the passages that show it best."""
    matches = _MATCHES.bindparams(
        phrases=[" ".join(term.words) for term in terms],
        excluded=[term.excluded for term in terms],
        required=sum(not term.excluded for term in terms),
        version=prompt_version,
    ).subquery()
    about = (session[name] for name in ("id", "harness", "native_id", "subagent", "host", "title", "ended_at"))
    request = cards.c.card["request"]["text"].astext.label("request")
    return connection.execute(
        select(*about, projects.c.name.label("project"), request, matches.c.score, matches.c.passages)
        .select_from(with_project.join(matches, matches.c.session_id == session.id).outerjoin(cards))
        .where(*conditions)
        .order_by(matches.c.score.desc(), session.active_at.desc(), session.id)
        .limit(limit)
    ).all()


def events_in(connection: Connection, passages: Sequence[int]) -> Sequence[AnyRow]:
    return connection.execute(_EVENTS, {"passages": list(passages)}).all()


def summaries_in(connection: Connection, passages: Sequence[int]) -> Sequence[AnyRow]:
    return connection.execute(_SUMMARIES, {"passages": list(passages)}).all()


def stems_of(connection: Connection, words: Collection[str]) -> dict[str, str]:
    return {row.word: row.stem for row in connection.execute(_STEMS, {"words": list(words)})}


def stop_words_among(connection: Connection, words: Collection[str]) -> set[str]:
    return set(connection.scalars(_STOP_WORDS, {"words": list(words)}))
