"""A transcript and the files beside it as one JSON value, so that one mutator serves every format.

A `.jsonl` file is a list of records, a `.json` file its document, a `.db` file its schema and rows, and any other its
text. The seeds are model-written: they were taken from the readers' own tests, to reach what those reach.
"""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from tests.support.corpus import CORPUS, expected_sessions

_SEEDS = Path(__file__).with_name("seeds")
_LARGEST_SAMPLE_BYTES = 300_000
_MOST_ROWS = 60
_WRITTEN_AT = 1_780_000_000  # a format with no times is dated by its file
_VERBATIM = re.compile(r'"<verbatim ([]0-9e[]*)>"')

HARNESSES = sorted(path.stem for path in _SEEDS.glob("*.jsonl"))


def verbatim(source):
    """Stands for JSON that Python would not write itself, such as `1e999` or a list a thousand deep."""
    return f"<verbatim {source}>"


def dumps(value):
    return _VERBATIM.sub(r"\1", json.dumps(value))


@cache
def invented(harness):
    """Each as its JSON, which is quicker to parse than to copy."""
    return (_SEEDS / f"{harness}.jsonl").read_text(encoding="utf-8").splitlines()


@cache
def public(harness):
    """The start of each small sample transcript, if the samples are there."""
    names = sorted({session["file"] for session in expected_sessions(harness)})
    small = (name for name in names if name.endswith(".db") or (CORPUS / name).stat().st_size < _LARGEST_SAMPLE_BYTES)
    return [json.dumps({"main": name, "files": {name: content_of(CORPUS / name)}}) for name in small]


def content_of(path):
    if path.suffix == ".db":
        return _database(path)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in text.split("\n")[:_MOST_ROWS] if line]
    return json.loads(text) if path.suffix == ".json" else text


def write(specimen, folder):
    """Empties the folder first. Returns the path of the transcript."""
    shutil.rmtree(folder, ignore_errors=True)
    for name, content in specimen["files"].items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".db":
            _write_database(path, content)
        elif path.suffix == ".jsonl":
            path.write_text("".join(dumps(record) + "\n" for record in content), encoding="utf-8")
        else:
            path.write_bytes((dumps(content) if path.suffix == ".json" else content).encode(errors="surrogatepass"))
        os.utime(path, (_WRITTEN_AT, _WRITTEN_AT))
    return folder / specimen["main"]


def _database(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        plain = "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '*fts*'"
        schema = {name: sql for name, sql in connection.execute(plain) if not name.startswith("sqlite_")}
        rows = {name: connection.execute(f'SELECT * FROM "{name}" LIMIT {_MOST_ROWS}').fetchall() for name in schema}
    return {
        "schema": list(schema.values()),
        "rows": {
            name: [{key: value for key, value in dict(row).items() if not isinstance(value, bytes)} for row in found]
            for name, found in rows.items()
        },
    }


def _write_database(path, content):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        for statement in content["schema"]:
            connection.execute(statement)
        for table, rows in content["rows"].items():
            for row in (row for row in rows if isinstance(row, dict)):
                columns, marks = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
                # What the harness's own schema forbids is in no database of its.
                with suppress(sqlite3.Error, UnicodeEncodeError, ValueError):
                    connection.execute(
                        f'INSERT INTO "{table}" ({columns}) VALUES ({marks})', [*map(_cell, row.values())]
                    )


def _cell(value):
    if isinstance(value, str):
        # Text that is not UTF-8 goes in as a blob, which SQLite lets any column hold.
        return value.encode(errors="surrogatepass") if re.search("[\ud800-\udfff]", value) else value
    if isinstance(value, int) and abs(value) >= 2**63:
        return float(value)
    return dumps(value) if isinstance(value, dict | list) else value
