"""Reads one file with its harness, from where the last reading stopped."""

from collections.abc import Iterator
from pathlib import Path

from backbrief.core.batching import to_batches
from backbrief.core.redaction import Redact
from backbrief.harnesses.base import Harness
from backbrief.harnesses.files import only_grew
from backbrief.schemas.batch import Batch
from backbrief.schemas.event import Cursor


def starting_point(path: Path, harness: Harness, last: Cursor | None) -> Cursor:
    """The last cursor if it still holds, else the start: the file was rewritten, or its reader has changed."""
    if last is not None and last.reader_version == harness.version and (not last.offset or only_grew(path, last)):
        return last
    return Cursor(reader_version=harness.version)


def read_batches(path: Path, harness: Harness, cursor: Cursor, redact: Redact) -> Iterator[Batch]:
    """Reads on from `cursor` and moves it. It is fit to keep only once every batch has been stored."""
    return to_batches(harness.read(path, cursor), cursor, harness.name, redact)
