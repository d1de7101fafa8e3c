"""Puts evidence in one order, although a job ends long after its launch and a subagent is read after its parent."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from backbrief.schemas.evidence import Cited, Ran


@dataclass(slots=True, eq=False)
class Position:
    """A place in the order, which can be filled later."""

    at: datetime | None
    items: list[Cited] = field(default_factory=list)
    launch: "Position | None" = None
    """Where the background job was launched whose end this is."""
    preceded_by: "Ordering | None" = None
    order: int = 0


class Ordering:
    def __init__(self) -> None:
        self._positions: list[Position] = []

    def mark(self, at: datetime | None, *items: Cited) -> Position:
        self._positions.append(Position(at, list(items)))
        return self._positions[-1]

    def splice(self, other: "Ordering", not_before: Position | None, ended_at: datetime | None) -> None:
        """Puts `other` before the first position, from `not_before` on, by which it had ended."""
        start = self._positions.index(not_before) if not_before else 0 if ended_at else len(self._positions)
        later = (each for each in self._positions[start:] if not (ended_at and each.at and each.at < ended_at))
        position = next(later, None) or self.mark(None)
        if position.preceded_by is None:
            position.preceded_by = Ordering()
        position.preceded_by._positions += other._positions

    def items(self) -> Iterator[Cited]:
        for position in self._in_order():
            yield from position.items

    def number(self) -> None:
        """Sets each item's `order`, and where each run `began`."""
        order, previous = 0, None
        for position in self._in_order():
            position.order = order = order + 1
            # With nothing between a call and its result, each part of the line began when its turn came.
            launch = position.launch if position.launch is not previous else None
            for item in position.items:
                item.order = order = order + 1
                if isinstance(item, Ran):
                    item.began = launch.order if launch else order
            previous = position

    def _in_order(self) -> Iterator[Position]:
        for position in self._positions:
            if position.preceded_by:
                yield from position.preceded_by._in_order()
            yield position
