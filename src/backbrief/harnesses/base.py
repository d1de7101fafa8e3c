"""The interface that every reader fills in."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from backbrief.harnesses.files import Sample
from backbrief.schemas.event import Cursor, Item


@dataclass(frozen=True, kw_only=True)
class Harness:
    name: str
    version: int
    """Raise it when `read` would give another result for the same file: such files are then read again."""

    usual_places: Callable[[], Iterable[Path]]
    """The files and folders where this harness keeps transcripts, and nothing else of its own. They need not exist."""

    recognises: Callable[[Sample], bool]
    """Whether a file is this harness's transcript, by its content."""

    read: Callable[[Path, Cursor], Iterator[Item]]
    """Yields a `SessionInfo`, then that session's events and usage in order, then any further session likewise.

    While the cursor's offset is 0, each session that is yielded must be yielded whole. A reader of an append-only file
    moves the cursor with `files.read_records`; what it yields for a record may then depend only on earlier records, so
    that a file read in pieces gives the same events as the file read whole. A bad record is a `PassedOver`; a file
    that cannot be read at all raises `UnreadableSourceError`.
    """

    suffixes: tuple[str, ...] = (".jsonl", ".ndjson", ".json", ".log", ".txt", ".db", ".sqlite", ".zst")
    """In a folder, only files with one of these endings are looked into."""

    companions: Callable[[Path], Iterable[Path]] = lambda _path: ()
    """Other files that `read` looks into for this one: a change to any of them is a change to it."""

    is_side_file: Callable[[Path], bool] = lambda _path: False
    """Whether a file is known, by its name and place alone, to be this harness's but no transcript of its own."""
