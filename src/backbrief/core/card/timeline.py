"""Gives evidence its one order, although a job ends long after its launch and a subagent is read after its parent."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from backbrief.schemas.evidence import Cited, Ran


@dataclass(slots=True, eq=False)
class Moment:
    """A place in the order, which can be filled later."""

    at: datetime | None
    items: list[Cited] = field(default_factory=list)
    launch: "Moment | None" = None
    """Where the call was made whose result this is."""
    preceded_by: "Timeline | None" = None
    order: int = 0


class Timeline:
    def __init__(self) -> None:
        self._moments: list[Moment] = []

    def mark(self, at: datetime | None, *items: Cited) -> Moment:
        self._moments.append(Moment(at, list(items)))
        return self._moments[-1]

    def splice(self, other: "Timeline", not_before: Moment | None, ended_at: datetime | None) -> None:
        """Puts `other` before the first moment, from `not_before` on, by which it had ended."""
        start = self._moments.index(not_before) if not_before else 0 if ended_at else len(self._moments)
        later = (each for each in self._moments[start:] if not (ended_at and each.at and each.at < ended_at))
        moment = next(later, None) or self.mark(None)
        if moment.preceded_by is None:
            moment.preceded_by = Timeline()
        moment.preceded_by._moments += other._moments

    def items(self) -> Iterator[Cited]:
        for moment in self._in_order():
            yield from moment.items

    def number(self) -> None:
        order, previous = 0, None
        for moment in self._in_order():
            moment.order = order = order + 1
            # With nothing between a call and its result, each part of the line began when its turn came.
            launch = moment.launch if moment.launch is not previous else None
            for item in moment.items:
                item.order = order = order + 1
                if isinstance(item, Ran):
                    item.began = launch.order if launch else order
            previous = moment

    def _in_order(self) -> Iterator[Moment]:
        for moment in self._moments:
            if moment.preceded_by:
                yield from moment.preceded_by._in_order()
            yield moment
