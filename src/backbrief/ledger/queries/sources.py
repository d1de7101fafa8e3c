"""Which files each host has had read, and how far."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, func, select, text
from sqlalchemy.dialects.postgresql import insert

from backbrief.store.locks import lock_all
from backbrief.store.rows import AnyRow, disable_seqscan
from backbrief.store.tables.ledger import hosts, sources

source = sources.c

_READING = ("harness", "stamp", "cursor", "passed_over", "error", "read_at")
_new = insert(sources).values(read_at=func.now())
_SAVE = _new.on_conflict_do_update(index_elements=[source.id], set_={name: _new.excluded[name] for name in _READING})


def stamps(connection: Connection, host: str) -> dict[str, AnyRow]:
    """By path, and without the cursors, which are large and needed only for a file that has changed."""
    columns = (source.id, source.path, source.harness, source.stamp, source.passed_over, source.error, source.read_at)
    return {row.path: row for row in connection.execute(select(*columns).where(source.host == host))}


def get(connection: Connection, source_id: UUID) -> AnyRow | None:
    return connection.execute(select(sources).where(source.id == source_id)).first()


def hold(connection: Connection, source_id: UUID) -> AnyRow | None:
    return hold_all(connection, [source_id]).get(source_id)


def hold_all(connection: Connection, source_ids: Sequence[UUID]) -> dict[UUID, AnyRow]:
    """Keeps out other readers until the transaction ends: an older reading would retire what a newer one has added."""
    connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))  # a large file takes minutes
    lock_all(connection, (f"source:{source_id}" for source_id in source_ids))
    return get_all(connection, source_ids)


def get_all(connection: Connection, source_ids: Sequence[UUID]) -> dict[UUID, AnyRow]:
    disable_seqscan(connection)
    return {row.id: row for row in connection.execute(select(sources).where(source.id == func.any(list(source_ids))))}


def register(connection: Connection, host: str, paths: Iterable[tuple[UUID, str]]) -> None:
    rows = [{"id": source_id, "host": host, "path": path} for source_id, path in paths]
    if rows:
        connection.execute(insert(sources).on_conflict_do_nothing(), rows)


def save(connection: Connection, source_id: UUID, host: str, path: str, reading: dict[str, Any]) -> None:
    save_all(connection, host, [(source_id, path, reading)])


def save_all(connection: Connection, host: str, readings: Sequence[tuple[UUID, str, dict[str, Any]]]) -> None:
    rows = [{"id": source_id, "host": host, "path": path, **reading} for source_id, path, reading in readings]
    if rows:
        connection.execute(_SAVE, rows)


def drop(connection: Connection, source_ids: Sequence[UUID]) -> None:
    if source_ids:
        connection.execute(sources.delete().where(source.id == func.any(list(source_ids))))


def see_host(connection: Connection, host: str) -> None:
    seen = insert(hosts).values(name=host)
    connection.execute(seen.on_conflict_do_update(index_elements=[hosts.c.name], set_={"last_seen_at": func.now()}))
