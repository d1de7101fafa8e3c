"""Embeddings, in a schema of their own that is made when they are turned on: the archive itself needs no pgvector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import Connection, Float, RowMapping, Text, Uuid, column, select, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.exc import NotSupportedError, OperationalError, ProgrammingError

from backbrief.ledger.queries.sessions import session, with_project
from backbrief.schemas.card import Quote
from backbrief.schemas.errors import UnavailableError
from backbrief.schemas.summary import Claim
from backbrief.schemas.views import FoundSession, SearchHit
from backbrief.search.index import summary_lines
from backbrief.search.queries import FOUND_SESSION, Conditions, found_session
from backbrief.store.locks import lock
from backbrief.store.tables.derived import cards

Vector = Sequence[float]

_TABLES = (
    "CREATE SCHEMA IF NOT EXISTS embeddings",
    """CREATE TABLE IF NOT EXISTS embeddings.facts (
        fact_id uuid PRIMARY KEY REFERENCES memory_facts ON DELETE CASCADE,
        model text NOT NULL, embedding vector NOT NULL
    )""",
    """CREATE TABLE IF NOT EXISTS embeddings.sessions (
        session_id uuid PRIMARY KEY REFERENCES archive_sessions ON DELETE CASCADE,
        model text NOT NULL, stamp text NOT NULL
    )""",
    """CREATE TABLE IF NOT EXISTS embeddings.lines (
        session_id uuid REFERENCES embeddings.sessions ON DELETE CASCADE, place integer,
        kind text NOT NULL, text text NOT NULL, refs text[] NOT NULL, embedding vector NOT NULL,
        PRIMARY KEY (session_id, place)
    )""",
)
_STALE_FACTS = text("""
    SELECT id, subject, claim FROM memory_facts WHERE retired_at IS NULL
    AND NOT EXISTS (SELECT FROM embeddings.facts WHERE fact_id = id AND model = :model) LIMIT :limit
""")
_SAVE_FACT = text("""
    INSERT INTO embeddings.facts VALUES (:id, :model, CAST(:vector AS vector))
    ON CONFLICT (fact_id) DO UPDATE SET model = excluded.model, embedding = excluded.embedding
""")
_STALE_SESSIONS = text("""
    SELECT card.session_id, stamp.value AS stamp, card.card->'requests' AS requests, card.card->'final_reply' AS reply,
           request, next_step, done, learned, open_items, decisions, retractions
    FROM session_cards AS card
    JOIN archive_sessions AS own ON own.id = card.session_id AND NOT own.subagent
    LEFT JOIN agent_summaries AS summary ON summary.session_id = card.session_id
        AND summary.kind = 'coding_session' AND summary.prompt_version = :version AND summary.status = 'ok'
    CROSS JOIN LATERAL (SELECT concat(card.revision, ' ', extract(epoch FROM summary.updated_at)) AS value) AS stamp
    WHERE NOT EXISTS (
        SELECT FROM embeddings.sessions AS known
        WHERE known.session_id = card.session_id AND known.model = :model AND known.stamp = stamp.value
    )
    ORDER BY own.active_at DESC LIMIT :limit
""")
_NEAR_FACTS = text("""
    SELECT id, 1 - (embedding <=> CAST(:vector AS vector)) AS similarity
    FROM embeddings.facts JOIN memory_facts ON id = fact_id
    WHERE model = :model AND retired_at IS NULL
        AND (CAST(:projects AS uuid[]) IS NULL OR project_id = ANY(:projects) OR project_id IS NULL)
    ORDER BY 2 DESC LIMIT :limit
""")
_NEAR_LINES = text("""
    SELECT DISTINCT ON (session_id) session_id, kind, text, to_jsonb(refs) AS refs,
           1 - (embedding <=> CAST(:vector AS vector)) AS similarity
    FROM embeddings.lines JOIN embeddings.sessions USING (session_id) WHERE model = :model
    ORDER BY session_id, similarity DESC
""").columns(
    column("session_id", Uuid),
    column("kind", Text),
    column("text", Text),
    column("refs", JSONB),
    column("similarity", Float),
)


@dataclass(frozen=True)
class StaleSession:
    """What a session's vectors are made from."""

    id: UUID
    stamp: str
    """Changes when its card or its summary does."""
    requests: list[Quote]
    reply: Quote | None
    summary: list[Claim]


@dataclass(frozen=True)
class EmbeddedLine:
    kind: str
    text: str
    refs: list[str]


def prepare(connection: Connection) -> None:
    """Creates the extension and the tables, unless they are there."""
    if connection.scalar(text("SELECT to_regclass('embeddings.lines')")):
        return
    lock(connection, "embeddings")
    try:
        connection.execute(text("CREATE EXTENSION IF NOT EXISTS vector"))
    except (NotSupportedError, OperationalError, ProgrammingError) as error:
        reason = str(error.orig).partition("\n")[0]
        raise UnavailableError(
            f"Embeddings need the pgvector extension ({reason}). Install it on the database's server and have a "
            "superuser run `CREATE EXTENSION vector`, or set embeddings.enabled to false."
        ) from error
    for statement in _TABLES:
        connection.execute(text(statement))


def clear(connection: Connection) -> None:
    if connection.scalar(text("SELECT to_regclass('embeddings.lines')")):
        connection.execute(text("TRUNCATE embeddings.facts, embeddings.sessions, embeddings.lines"))


def drop(connection: Connection, *, session_ids: Sequence[UUID] = (), fact_ids: Sequence[UUID] = ()) -> None:
    """Deletes the vectors of these sessions and facts, and the lines kept with them. The fleet embeds them again."""
    if connection.scalar(text("SELECT to_regclass('embeddings.lines')")):
        connection.execute(
            text("DELETE FROM embeddings.sessions WHERE session_id = ANY(:ids)"), {"ids": [*session_ids]}
        )
        connection.execute(text("DELETE FROM embeddings.facts WHERE fact_id = ANY(:ids)"), {"ids": [*fact_ids]})


def stale_facts(connection: Connection, model: str, limit: int) -> dict[UUID, str]:
    """Returns the text of facts that have no vector from `model`, by their ids."""
    rows = connection.execute(_STALE_FACTS, {"model": model, "limit": limit})
    return {row.id: f"{row.subject}: {row.claim}" for row in rows}


def stale_sessions(connection: Connection, model: str, prompt_version: str, limit: int) -> list[StaleSession]:
    """Returns the newest sessions whose vectors are missing or out of date."""
    return [
        StaleSession(
            id=row.session_id,
            stamp=row.stamp,
            requests=[Quote(**request) for request in row.requests or ()],
            reply=Quote(**row.reply) if row.reply else None,
            summary=summary_lines(row._mapping),
        )
        for row in connection.execute(_STALE_SESSIONS, {"model": model, "version": prompt_version, "limit": limit})
    ]


def save_facts(connection: Connection, model: str, vectors: Mapping[UUID, Vector]) -> None:
    if vectors:
        rows = [{"id": fact_id, "model": model, "vector": _literal(vector)} for fact_id, vector in vectors.items()]
        connection.execute(_SAVE_FACT, rows)


def save_session(
    connection: Connection, model: str, stale: StaleSession, lines: Sequence[tuple[EmbeddedLine, Vector]]
) -> None:
    """Replaces a session's vectors."""
    key = {"session_id": stale.id}
    connection.execute(text("DELETE FROM embeddings.sessions WHERE session_id = :session_id"), key)
    known = text("INSERT INTO embeddings.sessions VALUES (:session_id, :model, :stamp)")
    connection.execute(known, key | {"model": model, "stamp": stale.stamp})
    add = text(
        "INSERT INTO embeddings.lines VALUES (:session_id, :place, :kind, :text, :refs, CAST(:vector AS vector))"
    )
    for place, (line, vector) in enumerate(lines):
        connection.execute(add, {**vars(line), **key, "place": place, "vector": _literal(vector)})


def near_facts(
    connection: Connection, model: str, vector: Vector, project_ids: Sequence[UUID] | None, limit: int
) -> dict[UUID, float]:
    """Returns the similarity of the nearest facts, by their ids."""
    # An exact scan: an approximate index would lose hits to the filter on projects.
    asked = {"model": model, "vector": _literal(vector), "projects": project_ids, "limit": limit}
    return {row.id: row.similarity for row in connection.execute(_NEAR_FACTS, asked)}


def near_sessions(
    connection: Connection, model: str, vector: Vector, conditions: Conditions, least: float, limit: int
) -> list[FoundSession]:
    """Returns the sessions that are nearest in meaning, best first. The one hit of each is its nearest line."""
    line = _NEAR_LINES.bindparams(model=model, vector=_literal(vector)).subquery()
    rows = connection.execute(
        select(*FOUND_SESSION, line)
        .select_from(with_project.join(line, line.c.session_id == session.id).outerjoin(cards))
        .where(line.c.similarity >= least, *conditions)
        .order_by(line.c.similarity.desc())
        .limit(limit)
    ).mappings()
    return [found_session(row, score=0, similarity=round(row["similarity"], 2), hits=[_hit(row)]) for row in rows]


def _hit(row: RowMapping) -> SearchHit:
    line = {name: row[name] for name in ("kind", "session_id", "refs", "text")}
    return SearchHit(**line, subagent=False, standing=None, highlights=[], by_meaning=True)


def _literal(vector: Vector) -> str:
    return f"[{','.join(f'{each:.6g}' for each in vector)}]"
