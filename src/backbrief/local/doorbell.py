"""A named pipe by which a hook wakes the fleet of its home, without loading a client for the broker."""

import os
from contextlib import suppress
from pathlib import Path

from backbrief.local.home import run_folder


def open_doorbell(home: Path) -> int | None:
    """A descriptor that is readable after each ring. None if the home has no place for it."""
    try:
        with suppress(FileExistsError):
            os.mkfifo(_path(home), 0o600)
        # For writing too, or it would read as ended whenever no hook has it open.
        return os.open(_path(home), os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        return None


def is_listening(home: Path) -> bool:
    return _write(home, b"")


def ring(home: Path) -> bool:
    """False if nobody listens."""
    return _write(home, b".")


def _write(home: Path, data: bytes) -> bool:
    try:
        with os.fdopen(os.open(_path(home), os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as bell:
            return bell.write(data) == len(data)
    except OSError:
        return False


def _path(home: Path) -> Path:
    return run_folder(home) / "doorbell"
