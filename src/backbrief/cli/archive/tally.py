"""What `import` and `push` tell of the files that they went through."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from backbrief.cli.output import passed_over_text, say, warn
from backbrief.core.text import counted
from backbrief.harnesses.discovery import missing_sources
from backbrief.harnesses.sources import NO_TRANSCRIPT
from backbrief.schemas.errors import NoContentError, NotFoundError
from backbrief.settings import Settings

NO_KNOWN_HARNESS = "is no transcript of a known harness"


class TalliedFile(NamedTuple):
    path: Path
    was_read: bool
    passed_over: Mapping[str, int]
    error: str | None
    batches: Sequence[tuple[UUID, str, int]]
    """Each one's session, its result and how many events it added."""


def require_existing(paths: Sequence[Path]) -> None:
    if missing := [str(path) for path in paths if not path.exists()]:
        raise NotFoundError(f"No such file or folder: {', '.join(missing)}")


def warn_of_missing_sources(settings: Settings) -> None:
    for entry in missing_sources(settings):
        warn(f"Warning: `sources` in {settings.config_path} has {entry}, which names no file or folder.")


def require_files(tally: Mapping[str, Any]) -> None:
    if not tally["files"]:
        raise NoContentError("No transcripts were found. Name a file or a folder, or set `sources` in the config.")


def tally_of(files: Sequence[TalliedFile], paths: Sequence[Path], mistaken: str = NO_KNOWN_HARNESS) -> dict[str, Any]:
    """Totals the files in the shape of `--json`.

    A file that is no transcript has the error `mistaken`, if it is one of `paths`.
    """
    sessions: dict[str, set[UUID]] = defaultdict(set)
    named, errors, passed_over, events = {path.resolve() for path in paths}, [], Counter[str](), 0
    for file in files:
        passed_over.update(file.passed_over)
        for session_id, result, added in file.batches:
            sessions[result].add(session_id)
            events += added
        if error := mistaken if NO_TRANSCRIPT in file.passed_over and file.path in named else file.error:
            errors.append({"path": str(file.path), "error": error})
    return {
        "files": len(files),
        "files_read": sum(file.was_read for file in files),
        "sessions_new": len(sessions["new"]),
        "sessions_changed": len(sessions["changed"] - sessions["new"]),
        "sessions_forgotten": len(sessions["forgotten"]),
        "events_added": events,
        "passed_over": dict(+passed_over),
        "errors": errors,
    }


def print_tally(tally: Mapping[str, Any]) -> None:
    sessions = f"{counted(tally['sessions_new'], 'new session')}, {tally['sessions_changed']:,} changed"
    events = counted(tally["events_added"], "event")
    say(f"{counted(tally['files'], 'file')}, {tally['files_read']:,} read: {sessions}, {events} added.")
    if forgotten := tally["sessions_forgotten"]:
        say(f"Left out, as forgotten: {counted(forgotten, 'session')}.")
    if passed_over := passed_over_text(tally["passed_over"]):
        say(f"Passed over: {passed_over}.")
    for each in tally["errors"]:
        warn(f"{each['path']} {each['error']}.")
