"""Records which files each host has had read, and how far."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, case, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from backbrief.core.storable import storable_json
from backbrief.harnesses.sources import SourceState
from backbrief.schemas.event import Cursor
from backbrief.store.locks import lock_all
from backbrief.store.rows import disable_seqscan, fetch_all
from backbrief.store.tables.ledger import hosts, messages, sessions, sources

source = sources.c

HIDDEN = ""
"""The path of a file whose sessions are forgotten."""

_READING = ("harness", "stamp", "cursor", "passed_over", "error", "read_at", "is_gone")
_new = insert(sources).values(read_at=func.now(), is_gone=False)
_SAVE = _new.on_conflict_do_update(index_elements=[source.id], set_={name: _new.excluded[name] for name in _READING})
_named = insert(sources)
_REGISTER = _named.on_conflict_do_update(
    index_elements=[source.id], set_={"path": _named.excluded.path}, where=source.path == HIDDEN
)
# A shorter id could be part of any path.
_TELLING_ID_CHARS = 16


@dataclass(frozen=True, slots=True)
class SourceRow:
    id: UUID
    host: str
    path: str
    harness: str | None
    stamp: str | None
    passed_over: dict[str, int]
    error: str | None
    read_at: datetime | None
    is_gone: bool
    cursor: dict[str, Any] | None = None

    @property
    def has_whole_path(self) -> bool:
        """False if the path was hidden or held a secret. The file is then known only by its id."""
        return self.path != HIDDEN and "[REDACTED:" not in self.path


def of_host(connection: Connection, host: str) -> list[SourceRow]:
    """Lists a host's sources without their cursors, which are large and needed only for a file that has changed."""
    query = select(*(column for column in source if column is not source.cursor)).where(source.host == host)
    return fetch_all(connection, SourceRow, query)


def lock(connection: Connection, source_ids: Sequence[UUID]) -> dict[UUID, SourceRow]:
    """Returns the sources, and keeps other readers from them: an older reading would retire what a newer one added."""
    connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))  # a large file takes minutes
    lock_all(connection, (f"source:{source_id}" for source_id in source_ids))
    return get_all(connection, source_ids)


def get_all(connection: Connection, source_ids: Sequence[UUID]) -> dict[UUID, SourceRow]:
    disable_seqscan(connection)
    query = select(sources).where(source.id == func.any(list(source_ids)))
    return {row.id: row for row in fetch_all(connection, SourceRow, query)}


def register(connection: Connection, host: str, paths: Iterable[tuple[UUID, str]]) -> None:
    """Records files by their ids and paths. One whose path was hidden gets it back."""
    if rows := [{"id": source_id, "host": host, "path": path} for source_id, path in paths]:
        connection.execute(_REGISTER, rows)


def save(connection: Connection, host: str, readings: Sequence[tuple[UUID, str, SourceState]]) -> None:
    """Records how each file's reading ended, given its id and path."""
    rows = [
        vars(state) | {"id": source_id, "host": host, "path": path, "cursor": _cursor_json(state.cursor)}
        for source_id, path, state in readings
    ]
    if rows:
        connection.execute(_SAVE, rows)


def _cursor_json(cursor: Cursor | None) -> object:
    return cursor and storable_json({each.name: getattr(cursor, each.name) for each in fields(Cursor)})


def mark_gone(connection: Connection, source_ids: Sequence[UUID], *, is_gone: bool = True) -> None:
    """Records that files have gone, or come back. Their troubles are shown no more, and are found again on a return."""
    if source_ids:
        is_troubled = source.error.is_not(None) | (source.passed_over != {})
        these = update(sources).where(source.id == func.any(list(source_ids)))
        stamp = case((~is_troubled, source.stamp))
        connection.execute(these.values(is_gone=is_gone, error=None, passed_over={}, stamp=stamp))


def hide_paths(connection: Connection, source_ids: Sequence[UUID]) -> None:
    """Takes out all that tells where files are or what they hold. Their stamps stay, so that scans pass over them."""
    if source_ids:
        hidden = update(sources).values(path=HIDDEN, cursor=None, error=None, passed_over={})
        connection.execute(hidden.where(source.id == func.any(list(source_ids))))


def hide_paths_of(connection: Connection, session_ids: Sequence[UUID]) -> None:
    """Hides the files that brought these sessions' events, and any copy that is named after one of them."""
    brought = select(messages.c.source_id).where(messages.c.session_id.in_(session_ids))
    session = sessions.c
    named = (
        select(source.id)
        .join(sessions, func.strpos(source.path, session.native_id) > 0)
        .where(session.id.in_(session_ids), func.length(session.native_id) >= _TELLING_ID_CHARS)
    )
    hide_paths(connection, connection.scalars(brought.union(named)).all())


def mark_host_seen(connection: Connection, host: str) -> None:
    seen = insert(hosts).values(name=host)
    connection.execute(seen.on_conflict_do_update(index_elements=[hosts.c.name], set_={"last_seen_at": func.now()}))
