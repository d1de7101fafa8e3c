"""Whether the home's disk has room. When it has none, every other sign is misleading: the database is simply gone."""

import errno
import shutil
from pathlib import Path

from backbrief.local.addresses import POSTGRES_FOLDER

# Postgres stops, and does not start again, when it cannot make one more file of its write-ahead log.
_WAL_FILE_BYTES = 16 * 2**20
_POSTGRES_DISK_FULL = "53100"


def is_out_of_room(error: BaseException | None) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(getattr(error, "orig", error), "sqlstate", None) == _POSTGRES_DISK_FULL


def disk_problem(home: Path) -> str | None:
    for folder in (home, home / POSTGRES_FOLDER):
        if folder.is_dir() and (free := shutil.disk_usage(folder).free) <= _WAL_FILE_BYTES:
            return f"The disk that holds {folder} is full ({free // 2**20} MB free). Free some room: no work is lost."
    return None
