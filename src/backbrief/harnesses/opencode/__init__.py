"""OpenCode in its three generations: a tree of JSON files, the 1.x database and the 2.x database."""

import os
from collections.abc import Iterator
from pathlib import Path

from backbrief.harnesses.base import Harness
from backbrief.harnesses.files import Sample
from backbrief.harnesses.opencode import database, documents
from backbrief.harnesses.sqlite import wal_companion
from backbrief.schemas.event import Cursor, Item


def _usual_places() -> list[Path]:
    home = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opencode"
    chosen = os.environ.get("OPENCODE_DB") or "opencode.db"
    return list(dict.fromkeys([home / chosen, *database.databases_in(home), home / "storage" / "session"]))


def _recognises(sample: Sample) -> bool:
    return database.recognises(sample) if sample.is_sqlite else documents.recognises(sample.document)


def _read(path: Path, cursor: Cursor) -> Iterator[Item]:
    return database.read(path, cursor) if Sample(path).is_sqlite else documents.read(path)


def _companions(path: Path) -> list[Path]:
    return documents.companions(path) if path.suffix.lower() == ".json" else wal_companion(path)


def _is_side_file(path: Path) -> bool:
    return (
        documents.is_side_file(path)
        or (path.name.startswith("opencode") and path.suffix in (".db-wal", ".db-shm"))
        or (path.parent.name == "opencode" and path.name in ("auth.json", "mcp-auth.json"))
    )


HARNESS = Harness(
    name="opencode",
    version=2,
    usual_places=_usual_places,
    recognises=_recognises,
    read=_read,
    companions=_companions,
    is_side_file=_is_side_file,
)
