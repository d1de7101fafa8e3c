"""OpenCode's databases, put into the shape of its JSON files one message at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from backbrief.harnesses.files import Record, Sample
from backbrief.harnesses.opencode.session import OpenCodeMessage, session_items
from backbrief.harnesses.sqlite import Database, LockedDatabaseError, has_columns, open_database
from backbrief.harnesses.values import as_name, as_record, as_records, decoded
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import Cursor, Item, PassedOver


@dataclass(frozen=True)
class _Tables:
    sessions: str
    messages: str
    parts: str
    message_order: str
    part_order: str


# Newest first: after an upgrade a session can be in both.
_GENERATIONS = (
    _Tables("session_v2", "session_message", "session_part", "seq", "ordinal"),
    _Tables("session", "message", "part", "time_created, id", "id"),
)
_TABLES = [name for tables in _GENERATIONS for name in (tables.sessions, tables.messages, tables.parts)]


def databases_in(folder: Path) -> list[Path]:
    return [folder / "opencode.db", *sorted(folder.glob("opencode-*.db"))]


def recognises(sample: Sample) -> bool:
    return any(
        has_columns(sample, {tables.sessions: {"id", "directory"}, tables.messages: {"session_id", "data"}})
        for tables in _GENERATIONS
    )


def read(path: Path, cursor: Cursor) -> Iterator[Item]:
    known = as_record(cursor.state.get("sessions"))
    current: dict[str, str] = {}
    with open_database(path, _TABLES) as database:
        sessions = _sessions(database)
        damaged = 0
        for session_id, tables in sessions.items():
            try:
                fingerprint = _fingerprint(database, tables, session_id)
                if known.get(session_id) != fingerprint:
                    yield from _session(database, tables, session_id)
                current[session_id] = fingerprint
            except UnreadableSourceError:
                damaged += 1
                if damaged == len(sessions):
                    raise
                yield PassedOver("damaged session")
    cursor.state["sessions"] = current


def upgraded_session(folder: Path, session_id: str) -> list[Item]:
    """Reads a session from the database that an upgrade copied it to, leaving its old files behind."""
    for path in databases_in(folder):
        try:
            if items := _session_in(path, session_id):
                return items
        except LockedDatabaseError as error:
            raise LockedDatabaseError(f"must wait for {path.name}, which {error}") from error
        except UnreadableSourceError:
            continue  # with the database missing or damaged, the files may be all that is left
    return []


def _session_in(path: Path, session_id: str) -> list[Item]:
    with open_database(path, _TABLES) as database:
        for tables in _GENERATIONS:
            if database.has_table(tables.sessions) and (items := list(_session(database, tables, session_id))):
                return items
    return []


def _sessions(database: Database) -> dict[str, _Tables]:
    found: dict[str, _Tables] = {}
    for tables in _GENERATIONS:
        if database.has_table(tables.sessions):
            for row in database.rows(f"SELECT id FROM {tables.sessions} ORDER BY id"):
                if session_id := as_name(row["id"]):
                    found.setdefault(session_id, tables)
    return found


def _fingerprint(database: Database, tables: _Tables, session_id: str) -> str:
    """A value that changes when a row is edited or deleted, which the session's own time does not always show."""
    # The remainder keeps the sum small enough to be exact.
    measure = "SELECT count(*) || ':' || total(time_updated % 1000000007) AS mark FROM {} WHERE {} = ?"
    keys = {tables.sessions: "id", tables.messages: "session_id", tables.parts: "session_id"}
    return " ".join(
        row["mark"]
        for table, key in keys.items()
        if database.has_table(table)
        for row in database.rows(measure.format(table, key), [session_id])
    )


def _session(database: Database, tables: _Tables, session_id: str) -> Iterator[Item]:
    for row in database.rows(f"SELECT * FROM {tables.sessions} WHERE id = ?", [session_id]):
        session = row | {
            "parentID": row.get("parent_id"),
            "revert": decoded(row.get("revert")),
            "time": {"created": row.get("time_created"), "updated": row.get("time_updated")},
        }
        yield from session_items(session, _messages(database, tables, session_id))


def _messages(database: Database, tables: _Tables, session_id: str) -> Iterator[OpenCodeMessage]:
    has_parts = database.has_table(tables.parts)
    messages = f"SELECT * FROM {tables.messages} WHERE session_id = ? ORDER BY {tables.message_order}"
    parts = f"SELECT data FROM {tables.parts} WHERE message_id = ? ORDER BY {tables.part_order}"
    for row in database.rows(messages, [session_id]):
        info = _data(row)
        if info:
            info.update(id=row["id"], role=row.get("type") or info.get("role"))
        stored = [_data(part) for part in database.rows(parts, [row["id"]])] if has_parts else []
        yield OpenCodeMessage(info, stored or as_records(info.get("content")))


def _data(row: Record) -> Record:
    data = row["data"]
    return as_record(decoded(data.decode(errors="replace") if isinstance(data, bytes) else data))
