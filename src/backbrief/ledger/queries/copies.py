"""Gives history that several sessions share to one of them, whatever the order in which they were imported."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Connection, text

from backbrief.ledger.queries.events import unindex_events
from backbrief.ledger.queries.usage import roll_up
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

_SHARING = text(
    "SELECT id FROM unnest(CAST(:ids AS uuid[])) AS id WHERE "
    + " OR ".join(
        f"""EXISTS (
            SELECT FROM {table} AS mine WHERE mine.session_id = id AND mine.origin IS NOT NULL AND EXISTS (
                SELECT FROM {table} WHERE origin = mine.origin AND session_id <> mine.session_id OFFSET 0
            ) OFFSET 0
        )"""
        for table in _TABLES
    )
)

# A fork names no parent, and its copies keep their times. The original is the one begun first or, failing that, the
# one that first went its own way: a session with nothing of its own is where the others started from.
# Times are the word of whoever pushes them, so the history stays on the host that brought it first.
_RANKED = text("""
    SELECT id FROM archive_sessions AS session WHERE id = ANY(:family)
    ORDER BY subagent, min(imported_at) OVER (PARTITION BY host, was_read_here), opened_at, (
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

_FREE = """
    UPDATE {table} SET copy_of = NULL WHERE session_id = ANY(:sharers) AND copy_of = ANY(:gone) RETURNING session_id
"""

_REVISE = text("""
    UPDATE archive_sessions AS session SET revision = revision + 1, (started_at, ended_at) = (
        SELECT coalesce(min(at), session.started_at), coalesce(max(at), session.ended_at) FROM archive_messages
        WHERE session_id = session.id AND copy_of IS NULL AND NOT inherited
    ) WHERE id = ANY(:changed)
""")

# A parent's card and summary take in its subagents' work.
_REVISE_PARENTS = text("""
    UPDATE archive_sessions SET revision = revision + 1
    WHERE id IN (SELECT parent_id FROM archive_sessions WHERE id = ANY(:changed) AND subagent) AND id <> ALL(:changed)
    RETURNING id
""")


def settle_copies(connection: Connection, session_id: UUID) -> list[UUID]:
    """Gives the history that a session shares to its owner. Returns the sessions whose own work has changed.

    Run it after the import's commit, to see the imports beside it.
    """
    if not sharers_of(connection, session_id):
        return []
    lock_copies(connection)
    sharers = sharers_of(connection, session_id)
    family = list(connection.scalars(_RANKED, {"family": [session_id, *sharers]}))
    names = {"family": family, "session_id": session_id}
    changed = {found for table in _TABLES for found in connection.scalars(text(_ASSIGN.format(table=table)), names)}
    return _revise(connection, changed)


def hand_over(connection: Connection, gone: Sequence[UUID], sharers: Sequence[UUID]) -> list[UUID]:
    """Gives the history of sessions that are gone to those that copied it. Returns the ones that this has changed."""
    names = {"gone": list(gone), "sharers": list(sharers)}
    freed = {found for table in _TABLES for found in connection.scalars(text(_FREE.format(table=table)), names)}
    settled = {changed for heir in sorted(freed) for changed in settle_copies(connection, heir)}
    return _revise(connection, freed | settled)


def sharers_of(connection: Connection, session_id: UUID) -> Sequence[UUID]:
    return connection.scalars(_SHARERS, {"session_id": session_id}).all()


def sharing_among(connection: Connection, session_ids: Sequence[UUID]) -> Sequence[UUID]:
    """Picks the sessions that have history in common with any other session."""
    return connection.scalars(_SHARING, {"ids": list(session_ids)}).all()


def lock_copies(connection: Connection) -> None:
    """Keeps other transactions from reassigning shared history until this one ends."""
    lock(connection, "copies")


def _revise(connection: Connection, changed: set[UUID]) -> list[UUID]:
    if not changed:
        return []
    connection.execute(_REVISE, {"changed": list(changed)})
    unindex_events(connection, list(changed))
    roll_up(connection, list(changed))
    return sorted(changed.union(connection.scalars(_REVISE_PARENTS, {"changed": list(changed)})))
