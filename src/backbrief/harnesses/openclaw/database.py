"""Reads the sessions in an OpenClaw agent's database, where each entry is a row."""

from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path

import zstandard

from backbrief.harnesses.cursor_state import as_id
from backbrief.harnesses.files import MAX_LINE_BYTES, Record
from backbrief.harnesses.openclaw.dialect import session_items
from backbrief.harnesses.pi.entries import header_of
from backbrief.harnesses.sqlite import open_database
from backbrief.harnesses.values import as_record, decoded
from backbrief.schemas.event import Item, PassedOver

COLUMNS = {"transcript_events": {"session_id", "seq", "event_json"}}


def read(path: Path) -> Iterator[Item]:
    with open_database(path, COLUMNS) as database:
        rows = database.rows("SELECT * FROM transcript_events ORDER BY session_id, seq")
        for session_id, own in groupby(rows, lambda row: as_id(row["session_id"])):
            if session_id:
                entries = map(_entry, own)
                first = next(entries)
                header = header_of([as_record(first)]) | {"id": session_id}
                yield from session_items(header, session_id, chain([first], entries), {})


def _entry(row: Record) -> Record | PassedOver:
    """Parses a row's entry. A long one is compressed."""
    text = row["event_json"]
    if isinstance(packed := row.get("event_zstd"), bytes):
        try:
            text = zstandard.ZstdDecompressor().stream_reader(packed).read(MAX_LINE_BYTES).decode(errors="replace")
        except zstandard.ZstdError:
            text = None
    return as_record(decoded(text)) or PassedOver("corrupt row")
