"""What this machine has sent to one archive. It holds no transcript text, and losing it costs only a resend."""

import fcntl
import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO
from uuid import UUID, uuid4

from backbrief.harnesses.sources import SourceState
from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.event import Cursor

_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS sender (id TEXT NOT NULL, receipt INTEGER NOT NULL, rules TEXT);
    CREATE TABLE IF NOT EXISTS files (
        path BLOB PRIMARY KEY, read_at REAL NOT NULL, sent_trouble INTEGER NOT NULL, state TEXT NOT NULL, cursor TEXT
    );
    CREATE TABLE IF NOT EXISTS clones (folder BLOB PRIMARY KEY, stamp INTEGER NOT NULL, bookmark TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS sessions (
        path BLOB, id TEXT, names TEXT NOT NULL, digests TEXT NOT NULL, PRIMARY KEY (path, id)
    );
    CREATE TABLE IF NOT EXISTS places (id TEXT, place TEXT, PRIMARY KEY (id, place)) WITHOUT ROWID;
"""


@dataclass
class SentSession:
    """One session, as one file told it."""

    id: UUID
    names: list[str] = field(default_factory=list)
    """Of the project and folder where it began, for a rule that comes after the file is gone."""
    digests: dict[int, int] = field(default_factory=dict)
    """Of each event and model call as the archive has it, by key."""


class SentLog:
    def __init__(self, database: sqlite3.Connection, lock: IO[str]) -> None:
        self._database, self._lock = database, lock
        self.sender, self.receipt = uuid4(), 0
        self.rules: str | None = None
        """The project rules that the archive has been told of."""

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Locks the log against another push, and commits what was noted even if the block ends in an error."""
        with _locked(self._lock):
            if row := self._database.execute("SELECT id, receipt, rules FROM sender").fetchone():
                self.sender, self.receipt, self.rules = UUID(row[0]), row[1], row[2]
            try:
                yield
            finally:
                if (now := (str(self.sender), self.receipt, self.rules)) != row:
                    self._database.execute("REPLACE INTO sender (rowid, id, receipt, rules) VALUES (1, ?, ?, ?)", now)
                self._database.commit()

    def start_over(self) -> None:
        """Forgets what was sent, but not the names: a restored archive may lack a gone file's `localOnly`."""
        self._database.execute("DELETE FROM files")
        self._database.execute("UPDATE clones SET stamp = 0, bookmark = '{}'")
        self._database.execute("UPDATE sessions SET digests = '[]'")
        self.sender, self.receipt, self.rules = uuid4(), 0, None

    def files(self) -> dict[Path, tuple[float, SourceState]]:
        """Returns when each file was read, and its state without the cursor, which is large."""
        rows = self._database.execute("SELECT path, read_at, state FROM files")
        return {Path(os.fsdecode(path)): (read_at, SourceState(**json.loads(state))) for path, read_at, state in rows}

    def file(self, path: Path) -> SourceState | None:
        row = self._database.execute("SELECT state, cursor FROM files WHERE path = ?", (bytes(path),)).fetchone()
        return SourceState(**json.loads(row[0]), cursor=row[1] and Cursor(**json.loads(row[1]))) if row else None

    def save_file(self, path: Path, state: SourceState, read_at: float, *, reported: bool) -> None:
        was_reported = reported or self.was_reported(path)
        fields = asdict(state)
        cursor = fields.pop("cursor")
        row = (bytes(path), read_at, was_reported, json.dumps(fields), cursor and json.dumps(cursor, default=str))
        self._database.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", row)

    def was_reported(self, path: Path) -> bool:
        """Whether the archive has been told this file's path. The first release set `sent_trouble` for fewer files."""
        query = "SELECT 1 FROM files WHERE path = ?1 AND sent_trouble UNION SELECT 1 FROM sessions WHERE path = ?1"
        return any(self._database.execute(query, (bytes(path),)))

    def drop_file(self, path: Path) -> None:
        self._database.execute("DELETE FROM files WHERE path = ?", (bytes(path),))
        self._database.execute("UPDATE sessions SET digests = '[]' WHERE path = ?", (bytes(path),))

    def session(self, path: Path, session_id: UUID) -> SentSession:
        query = "SELECT names, digests FROM sessions WHERE path = ? AND id = ?"
        names, digests = self._database.execute(query, (bytes(path), str(session_id))).fetchone() or ("[]", "[]")
        return SentSession(session_id, json.loads(names), dict(json.loads(digests)))

    def has_session(self, path: Path) -> bool:
        return any(self._database.execute("SELECT 1 FROM sessions WHERE path = ?", (bytes(path),)))

    def save_session(self, path: Path, session: SentSession) -> None:
        row = (bytes(path), str(session.id), json.dumps(session.names), json.dumps(list(session.digests.items())))
        self._database.execute("REPLACE INTO sessions VALUES (?, ?, ?, ?)", row)

    def add_places(self, session_id: UUID, places: list[str]) -> None:
        rows = [(str(session_id), place) for place in places]
        self._database.executemany("INSERT OR IGNORE INTO places VALUES (?, ?)", rows)

    def places(self, session_id: UUID) -> list[str]:
        """Lists where a session has worked."""
        return [row[0] for row in self._database.execute("SELECT place FROM places WHERE id = ?", (str(session_id),))]

    def clone_stamps(self) -> dict[str, int]:
        return {
            os.fsdecode(folder): stamp for folder, stamp in self._database.execute("SELECT folder, stamp FROM clones")
        }

    def bookmark(self, folder: str) -> str | None:
        row = self._database.execute("SELECT bookmark FROM clones WHERE folder = ?", (os.fsencode(folder),)).fetchone()
        return row[0] if row else None

    def save_bookmark(self, folder: str, stamp: int, bookmark: str) -> None:
        self._database.execute("REPLACE INTO clones VALUES (?, ?, ?)", (os.fsencode(folder), stamp, bookmark))

    def session_names(self) -> list[tuple[UUID, list[str]]]:
        rows = self._database.execute("SELECT id, names FROM sessions")
        return [(UUID(session_id), json.loads(names)) for session_id, names in rows]


@contextmanager
def open_sent_log(home: Path, url: str, host: str) -> Iterator[SentLog]:
    folder = home / "push"
    for each in (home, folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{hashlib.sha256(ascii((url, host)).encode()).hexdigest()[:16]}.sqlite"
    try:
        with path.with_suffix(".lock").open("w") as lock, closing(sqlite3.connect(path, timeout=60)) as database:
            with _locked(lock):
                database.executescript(_SCHEMA)
            yield SentLog(database, lock)
    except sqlite3.DatabaseError as error:
        advice = "If it is damaged, delete it: everything is then sent again, which does no harm."
        raise BackbriefError(f"Cannot use {path}, the record of what was sent ({error}). {advice}") from error


@contextmanager
def _locked(file: IO[str]) -> Iterator[None]:
    fcntl.flock(file, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(file, fcntl.LOCK_UN)
