"""Remembers the files that `--add-case` has written, so that `forget` can delete them."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from uuid import UUID

from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from backbrief.context import Archive
from backbrief.ledger.files import real_path, stored_path
from backbrief.store.tables.evals import case_files


def default_folder(home: Path) -> Path:
    return home / "cases"


def record_case_file(archive: Archive, session_id: UUID, path: Path) -> None:
    new = insert(case_files).values(session_id=session_id, path=stored_path(path.absolute()))
    with archive.engine.begin() as connection:
        connection.execute(new.on_conflict_do_nothing())


def case_files_of(connection: Connection, home: Path, session_ids: Sequence[UUID]) -> list[Path]:
    """Lists the files that hold one of these sessions as a case: those recorded, and any in the default folder."""
    recorded = connection.scalars(select(case_files.c.path).where(case_files.c.session_id.in_(session_ids)))
    paths, ids = {*map(real_path, recorded), *default_folder(home).glob("*.json")}, set(map(str, session_ids))
    return sorted(path for path in paths if _holds_one_of(path, ids))


def _holds_one_of(path: Path, session_ids: Collection[str]) -> bool:
    try:
        case = json.loads(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError):
        return False
    return isinstance(case, dict) and str(case.get("session")) in session_ids
