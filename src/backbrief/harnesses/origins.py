"""Finds where a session began, from the opening of its transcript."""

import glob
from contextlib import suppress
from pathlib import Path

from backbrief.harnesses.base import Harness
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import Cursor, SessionInfo

# A parent's file lies beside its subagent's, or above a folder of subagents.
_FOLDERS_UP = 5


def origin_of(path: Path, harness: Harness) -> SessionInfo | None:
    """Reads a transcript as far as its first folder."""
    with suppress(UnreadableSourceError, OSError):
        for item in harness.read(path, Cursor(reader_version=harness.version)):
            if isinstance(item, SessionInfo) and item.cwd:
                return item
    return None


def parent_origin(path: Path, harness: Harness, parent_native_id: str) -> SessionInfo | None:
    """Looks near a subagent's file for one that is named after its parent, and reads that one's origin."""
    if not parent_native_id.replace("-", "").replace("_", "").isalnum():  # it comes from a transcript
        return None
    name = f"*{parent_native_id}{glob.escape(path.suffix)}"
    files = (file for folder in path.parents[:_FOLDERS_UP] for file in folder.glob(name) if file != path)
    return next(filter(None, (origin_of(file, harness) for file in files if file.is_file())), None)
