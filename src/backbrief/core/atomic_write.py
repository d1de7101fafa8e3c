"""Replaces a file in one step: a reader, or a restart after a power cut, finds the old content or the new."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO
from uuid import uuid4


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """Opens a draft that becomes `path` if the block ends without an error. The umask applies to `mode`."""
    draft = path.with_name(f".backbrief-{uuid4().hex}.partial")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_atomically(path: Path, text: str, mode: int = 0o600) -> None:
    with replacing(path, mode) as file:
        file.write(text.encode())
