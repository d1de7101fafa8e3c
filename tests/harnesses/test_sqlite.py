import shutil
import sqlite3
from contextlib import closing

import pytest

from backbrief.harnesses.sqlite import open_database
from backbrief.schemas.errors import UnreadableSourceError


@pytest.fixture
def path(tmp_path):
    (tmp_path / "é a?b#c%20").mkdir()
    return tmp_path / "é a?b#c%20" / "state.db"


@pytest.fixture
def writer(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE notes (text); CREATE TABLE tokens (secret);"
            "INSERT INTO notes VALUES (CAST(x'6fff6b' AS TEXT));"
        )
        yield connection


def notes(database):
    return [row["text"] for row in database.rows("SELECT text FROM notes")]


def test_recent_rows_are_seen_in_one_snapshot(path, writer):
    with open_database(path, ["notes"]) as database:
        writer.execute("INSERT INTO notes VALUES ('later')")
        assert notes(database) == ["o\ufffdk"]


@pytest.mark.parametrize("query", ["SELECT * FROM tokens", "DELETE FROM notes", "ATTACH ':memory:' AS other"])
def test_nothing_but_reading_the_named_tables_is_allowed(path, writer, query):
    with (
        open_database(path, ["notes"]) as database,
        pytest.raises(UnreadableSourceError, match=r"prohibited|authorized"),
    ):
        list(database.rows(query))


def test_nothing_is_written_beside_a_closed_database(path, writer):
    writer.close()
    with open_database(path, ["notes", "absent"]) as database:
        assert (len(notes(database)), database.columns("notes"), database.has_table("absent")) == (1, {"text"}, False)
    assert list(path.parent.iterdir()) == [path]


def test_a_copy_without_its_shared_memory_file_keeps_its_recent_rows(path, writer, tmp_path):
    copy = shutil.copytree(path.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
    with open_database(copy / "state.db", ["notes"]) as database:
        assert len(notes(database)) == 1
    assert sorted(file.name for file in copy.iterdir()) == ["state.db", "state.db-wal"]


def test_a_reading_without_a_lock_is_void_if_the_file_changes(path, writer):
    writer.close()
    with (
        pytest.raises(UnreadableSourceError, match="changed while"),
        open_database(path, ["notes"]),
        closing(sqlite3.connect(path, isolation_level=None)) as other,
    ):
        other.execute("INSERT INTO notes VALUES (zeroblob(9000))")


def test_a_locked_database_says_so(path, writer):
    writer.executescript("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE")
    with pytest.raises(UnreadableSourceError, match="locked"), open_database(path, ["notes"]):
        pass


def test_a_corrupt_database_says_so(path):
    path.write_bytes(b"SQLite format 3\0" + b"\x07" * 5000)
    with pytest.raises(UnreadableSourceError, match="corrupt"), open_database(path, ["notes"]):
        pass
