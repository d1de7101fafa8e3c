"""Whether the home's disk has room. When it has none, every other sign is misleading: the database is simply gone."""

import shutil
from pathlib import Path

from backbrief.local.addresses import POSTGRES_FOLDER

# Postgres stops, and does not start again, when it cannot make one more file of its write-ahead log.
_WAL_FILE_BYTES = 16 * 2**20


def disk_problem(home: Path) -> str | None:
    for folder in (home, home / POSTGRES_FOLDER):
        if folder.is_dir() and (free := shutil.disk_usage(folder).free) <= _WAL_FILE_BYTES:
            return f"The disk that holds {folder} is full ({free // 2**20} MB free). Free some room: no work is lost."
    return None
