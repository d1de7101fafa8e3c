"""Records which files each host has had read, and how far."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, func, select, text
from sqlalchemy.dialects.postgresql import insert

from backbrief.core.storable import storable_json
from backbrief.harnesses.sources import SourceState
from backbrief.schemas.event import Cursor
from backbrief.store.locks import lock_all
from backbrief.store.rows import disable_seqscan, fetch_all
from backbrief.store.tables.ledger import hosts, sources

source = sources.c

_READING = ("harness", "stamp", "cursor", "passed_over", "error", "read_at")
_new = insert(sources).values(read_at=func.now())
_SAVE = _new.on_conflict_do_update(index_elements=[source.id], set_={name: _new.excluded[name] for name in _READING})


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
    cursor: dict[str, Any] | None = None


def by_path(connection: Connection, host: str) -> dict[str, SourceRow]:
    """Returns a host's sources without their cursors, which are large and needed only for a file that has changed."""
    query = select(*(column for column in source if column is not source.cursor)).where(source.host == host)
    return {row.path: row for row in fetch_all(connection, SourceRow, query)}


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
    rows = [{"id": source_id, "host": host, "path": path} for source_id, path in paths]
    if rows:
        connection.execute(insert(sources).on_conflict_do_nothing(), rows)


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


def drop(connection: Connection, source_ids: Sequence[UUID]) -> None:
    if source_ids:
        connection.execute(sources.delete().where(source.id == func.any(list(source_ids))))


def mark_host_seen(connection: Connection, host: str) -> None:
    seen = insert(hosts).values(name=host)
    connection.execute(seen.on_conflict_do_update(index_elements=[hosts.c.name], set_={"last_seen_at": func.now()}))
