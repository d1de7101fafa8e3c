"""Reads another program's SQLite database: read-only, in one snapshot, and only the tables that are named."""

import shutil
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from backbrief.core.storable import storable
from backbrief.harnesses.files import Record, Sample
from backbrief.schemas.errors import UnreadableSourceError

BUSY_TIMEOUT_SECONDS = 1.0

_WAL_FORMAT_OFFSET = 18
_HARMLESS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_TRANSACTION}


class LockedDatabaseError(UnreadableSourceError):
    """The database is locked. That is temporary, so the file is tried again even if it has not changed."""


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def columns(self, table: str) -> set[str]:
        """The table's columns, or none if there is no such table."""
        return {row["name"] for row in self.rows(f'PRAGMA table_info("{table}")')}

    def has_table(self, table: str) -> bool:
        return bool(self.columns(table))

    def rows(self, query: str, parameters: Sequence[object] = ()) -> Iterator[Record]:
        """Streams the rows. A damaged page raises `UnreadableSourceError`, and other queries may still succeed."""
        with _explained():
            # An id out of a JSON file may hold a lone surrogate, which SQLite cannot be asked for.
            asked = [storable(each) if isinstance(each, str) else each for each in parameters]
            cursor = self._connection.execute(query, asked)
            names = [column[0] for column in cursor.description or ()]
            for row in cursor:
                yield dict(zip(names, row, strict=True))


@contextmanager
def open_database(path: Path, tables: Collection[str]) -> Iterator[Database]:
    """Opens a database read-only, and only the named tables: others hold their programs' credentials."""
    with _explained(), _address(path.resolve()) as address:
        connection = sqlite3.connect(address, uri=True, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
        with closing(connection):
            connection.text_factory = partial(bytes.decode, errors="replace")
            connection.execute("BEGIN")
            # The snapshot begins with the first read.
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
            connection.set_authorizer(partial(_authorize, tables))
            yield Database(connection)


def has_columns(sample: Sample, wanted: dict[str, set[str]]) -> bool:
    """Whether a file is a database with these columns in these tables. A locked or corrupt one raises."""
    if not sample.is_sqlite:
        return False
    with open_database(sample.path, wanted) as database:
        return all(database.columns(table) >= columns for table, columns in wanted.items())


def wal_companion(path: Path) -> list[Path]:
    """The database's write-ahead log, in which it can change while its own file does not."""
    return [_beside(path.resolve(), "-wal")]


def _authorize(tables: Collection[str], action: int, first: str | None, second: str | None, *_: object) -> int:
    allowed = (
        action in _HARMLESS
        or (action == sqlite3.SQLITE_READ and first in tables)
        or (action == sqlite3.SQLITE_PRAGMA and first == "table_info" and second in tables)
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """The URI that opens a database without making a `-wal` or `-shm` file, as even read-only SQLite would."""
    wal = _beside(path, "-wal")
    with ExitStack() as stack:
        if not _uses_wal(path) or (wal.exists() and _beside(path, "-shm").exists()):
            yield f"{path.as_uri()}?mode=ro"
        elif wal.exists() and wal.stat().st_size:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="backbrief-")))
            with _unchanged(path):
                for file in (path, wal):
                    shutil.copyfile(file, folder / file.name)
            yield f"{(folder / path.name).as_uri()}?mode=ro"
        else:
            with _unchanged(path):
                yield f"{path.as_uri()}?mode=ro&immutable=1"


@contextmanager
def _unchanged(path: Path) -> Iterator[None]:
    """Guards a reading that holds no lock."""
    before = path.stat()
    yield
    after = path.stat()
    if (before.st_mtime_ns, before.st_size) != (after.st_mtime_ns, after.st_size):
        raise UnreadableSourceError("changed while it was being read; import it again")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnreadableSourceError(f"cannot be read: {error.strerror}") from error
    except (sqlite3.Error, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise LockedDatabaseError("is locked by another program; import it again later") from error
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise UnreadableSourceError(f"is a corrupt database: {error}") from error
        raise UnreadableSourceError(f"cannot be read as a database: {error}") from error


def _uses_wal(path: Path) -> bool:
    return Sample(path).head[_WAL_FORMAT_OFFSET : _WAL_FORMAT_OFFSET + 1] == b"\x02"


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)
