"""Gives the records of every generation one form, and finds earlier ones again."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from backbrief.harnesses.cursor_state import MAX_REMEMBERED
from backbrief.harnesses.files import Record, read_records
from backbrief.harnesses.values import as_record, as_text
from backbrief.schemas.event import Cursor, PassedOver


@dataclass(slots=True)
class RolloutLine:
    offset: int
    layer: str
    """The envelope's type. A line of the first generation has no envelope, and is given the type that it would have."""
    payload: Record
    envelope: Record

    @property
    def kind(self) -> str:
        return as_text(self.payload.get("type"))


def is_bare_header(record: Record) -> bool:
    return "type" not in record and {"id", "timestamp", "instructions"} <= record.keys()


class Rollout:
    """Reads a rollout's lines in order, or one again by its offset, which is all that a cursor may hold of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._kept: dict[int, Record] = {}

    def lines(self, cursor: Cursor) -> Iterator[RolloutLine | PassedOver]:
        offset = cursor.offset
        for record in read_records(self.path, cursor):
            if isinstance(record, PassedOver):
                yield record
            elif "payload" in record:
                yield RolloutLine(offset, as_text(record.get("type")), as_record(record["payload"]), record)
            elif "record_type" not in record:
                yield RolloutLine(offset, "session_meta" if is_bare_header(record) else "response_item", record, {})
            offset = cursor.offset

    def keep(self, line: RolloutLine) -> int:
        """Holds a line for `recall` and returns its offset. A seek in a compressed file unpacks all before it."""
        self._kept[line.offset] = line.payload
        if len(self._kept) > MAX_REMEMBERED:
            del self._kept[next(iter(self._kept))]
        return line.offset

    def recall(self, offset: int | None) -> Record:
        if offset is None:
            return {}
        if offset in self._kept:
            return self._kept.pop(offset)
        line = next(self.lines(Cursor(offset=offset)), None)
        return line.payload if isinstance(line, RolloutLine) else {}
