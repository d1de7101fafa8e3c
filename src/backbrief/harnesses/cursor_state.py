"""Keeps the state that a reader stores in its cursor small and fit to store."""

from typing import TypeVar

from backbrief.core.storable import storable
from backbrief.harnesses.values import as_record
from backbrief.schemas.event import Cursor

Value = TypeVar("Value")
State = TypeVar("State")

MAX_REMEMBERED = 200
_MAX_ID_CHARS = 200


def bind_state(kind: type[State], cursor: Cursor, name: str) -> State:
    """Makes a dataclass whose fields live in the cursor's state under `name`: to change one changes the cursor."""
    state = kind(**as_record(cursor.state.get(name)))
    cursor.state[name] = vars(state)
    return state


def as_id(value: object) -> str:
    """An id from a transcript, or the empty string."""
    return storable(value[:_MAX_ID_CHARS]) if isinstance(value, str) else ""


def remember(rows: list[list[Value]], *row: Value) -> None:
    """Adds a row and forgets the oldest. Rows are a list because a stored JSON object does not keep its order."""
    rows.append(list(row))
    del rows[:-MAX_REMEMBERED]


def take(rows: list[list[Value]], key: object, column: int = 0) -> list[Value] | None:
    """Removes and returns the latest row that has `key` in that column."""
    for index in reversed(range(len(rows))):
        if rows[index][column] == key:
            return rows.pop(index)
    return None
