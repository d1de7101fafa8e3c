"""Gives history that several sessions share to one of them, whatever the order in which they were imported."""

from uuid import UUID

from sqlalchemy import Connection, text

from backbrief.store.locks import lock

_TABLES = ("archive_messages", "usage_calls")

_SHARERS = text(
    " UNION ".join(
        f"""SELECT twin.session_id FROM {table} AS mine CROSS JOIN LATERAL (
                SELECT session_id FROM {table} WHERE origin = mine.origin AND session_id <> mine.session_id OFFSET 0
            ) AS twin
            WHERE mine.session_id = :session_id AND mine.origin IS NOT NULL"""
        for table in _TABLES
    )
)

# A fork names no parent, and its copies keep their times. The original is the one begun first or, failing that, the
# one that first went its own way: a session with nothing of its own is where the others started from.
_RANKED = text("""
    SELECT id FROM archive_sessions AS session WHERE id = ANY(:family)
    ORDER BY subagent, opened_at, (
        SELECT min(at) FROM archive_messages AS mine
        WHERE mine.session_id = session.id AND mine.origin IS NOT NULL AND NOT EXISTS (
            SELECT FROM archive_messages WHERE origin = mine.origin AND session_id <> mine.session_id
        )
    ) NULLS FIRST, id
""")

_ASSIGN = """
    WITH owners AS (
        SELECT DISTINCT ON (origin) origin, session_id FROM {table}
        WHERE session_id = ANY(:family) AND origin IN (SELECT origin FROM {table} WHERE session_id = :session_id)
        ORDER BY origin, array_position(:family, session_id)
    ), changed AS (
        UPDATE {table} AS held SET copy_of = NULLIF(owners.session_id, held.session_id) FROM owners
        WHERE held.origin = owners.origin AND held.session_id = ANY(:family)
          AND held.copy_of IS DISTINCT FROM NULLIF(owners.session_id, held.session_id)
        RETURNING held.session_id
    )
    SELECT DISTINCT session_id FROM changed
"""

_REVISE = text("""
    UPDATE archive_sessions AS session SET revision = revision + 1, (started_at, ended_at) = (
        SELECT coalesce(min(at), session.started_at), coalesce(max(at), session.ended_at) FROM archive_messages
        WHERE session_id = session.id AND copy_of IS NULL AND NOT inherited
    ) WHERE id = ANY(:changed)
""")


def settle_copies(connection: Connection, session_id: UUID) -> list[UUID]:
    """Returns the sessions whose own work has changed. Run it after the import's commit, to see imports beside it."""
    if not connection.scalars(_SHARERS, {"session_id": session_id}).all():
        return []
    lock(connection, "copies")
    sharers = connection.scalars(_SHARERS, {"session_id": session_id}).all()
    family = list(connection.scalars(_RANKED, {"family": [session_id, *sharers]}))
    names = {"family": family, "session_id": session_id}
    changed = {found for table in _TABLES for found in connection.scalars(text(_ASSIGN.format(table=table)), names)}
    if changed:
        connection.execute(_REVISE, {"changed": list(changed)})
    return sorted(changed)
