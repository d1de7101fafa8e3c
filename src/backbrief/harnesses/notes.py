"""Keeps what a reader notes in its cursor small and fit to store."""

from typing import TypeVar

from backbrief.core.intake import storable
from backbrief.harnesses.values import as_record
from backbrief.schemas.event import Cursor

Value = TypeVar("Value")
Notes = TypeVar("Notes")

MAX_NOTES = 200
_MAX_ID_CHARS = 200


def restored(kind: type[Notes], cursor: Cursor, name: str) -> Notes:
    """A dataclass whose fields live in the cursor's state under `name`: to change one is to change the cursor."""
    notes = kind(**as_record(cursor.state.get(name)))
    cursor.state[name] = vars(notes)
    return notes


def as_id(value: object) -> str:
    """An id from a transcript, or the empty string."""
    return storable(value[:_MAX_ID_CHARS]) if isinstance(value, str) else ""


def note(notes: list[list[Value]], *entry: Value) -> None:
    """Adds an entry and forgets the oldest. A list, because a stored JSON object does not keep its order."""
    notes.append(list(entry))
    del notes[:-MAX_NOTES]


def take(notes: list[list[Value]], key: object, column: int = 0) -> list[Value] | None:
    """Removes and returns the latest entry that has `key` in that column."""
    for index in reversed(range(len(notes))):
        if notes[index][column] == key:
            return notes.pop(index)
    return None
