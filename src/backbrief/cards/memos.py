"""Keeps what the card builder found in a long session, from one build to the next."""

from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from sqlalchemy import Connection, func, select, text

from backbrief.store.tables.derived import card_memos

memo = card_memos.c

# Through the session, which may have been forgotten since.
_ADD = text("""
    INSERT INTO card_memos (session_id, key, found)
    SELECT id, key, found
    FROM archive_sessions, unnest(CAST(:keys AS bigint[]), CAST(:found AS text[])) AS new (key, found)
    WHERE id = :session_id ON CONFLICT DO NOTHING
""")
_DROP = text("DELETE FROM card_memos WHERE session_id = :session_id AND key = ANY(CAST(:keys AS bigint[]))")


def load(connection: Connection, session_id: UUID) -> dict[int, str]:
    return dict(connection.execute(select(memo.key, memo.found).where(memo.session_id == session_id)).all())


def revise(connection: Connection, session_id: UUID, added: Mapping[int, str], unused: Collection[int]) -> None:
    """Adds and removes a session's memos. The caller has locked the session's row."""
    connection.execute(_DROP, {"session_id": session_id, "keys": list(unused)})
    connection.execute(_ADD, {"session_id": session_id, "keys": list(added), "found": list(added.values())})


def drop(connection: Connection, session_ids: Sequence[UUID]) -> None:
    connection.execute(card_memos.delete().where(memo.session_id == func.any(list(session_ids))))
