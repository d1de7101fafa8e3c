"""Blames a line where the clone is, so that the archive needs neither the clone nor the line."""

import os
from pathlib import Path

from backbrief.core.redact import Redactor


def blame_arguments(file: str, line: int) -> dict[str, object]:
    """Returns the arguments of the `blame` endpoint. A file that is not here is left for the archive to find."""
    if not os.path.isfile(file):  # noqa: PTH113 - unlike Path.is_file, it does not raise on a name that is too long
        return {"file": file, "line": line}
    from backbrief.git.blame import blame_line  # libgit2 is slow to load
    from backbrief.git.clone import Clone

    path = Path(file).resolve()
    clone, redact = Clone(path.parent), Redactor.from_environment(os.environ).redact
    within = Path(os.path.relpath(path, clone.folder.resolve())).as_posix()
    blamed = blame_line(clone, within, line, redact, path.read_bytes())
    return {"file": blamed.path, "line": line, "sha": blamed.sha, "line_hash": blamed.line_hash}
