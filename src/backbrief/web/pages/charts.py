"""Lays out stacked bars, in percent of the plot, so that one SVG fits any width and its text keeps its size."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from backbrief.schemas.usage import Period

MOST_BARS = 400
OTHERS = "all others"

_COLOURS = 7
_MOST_TICKS = 5

Column = tuple[datetime | None, Mapping[str, float]]


@dataclass(frozen=True)
class Bar:
    x: float
    told: str
    """Its figures in words."""
    blocks: list[tuple[str, float, float]]
    """Each one's colour, top and height."""


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    width: float
    levels: list[tuple[float, str]]
    ticks: list[tuple[float, str]]
    legend: dict[str, str]
    left_out: int
    """Periods before the first bar."""


def colours_for(keys: Sequence[str]) -> dict[str, str]:
    """For the first few. The others share a grey."""
    return {key: f"series-{place}" for place, key in enumerate(keys[:_COLOURS])}


def period_label(start: datetime | None, by: Period) -> str:
    if start is None:
        return "undated"
    return f"{start.day} {start:%b}" + (f", {start:%H:%M}" if by == "hour" else "")


def stacked(
    columns: Sequence[Column], by: Period, colours: Mapping[str, str], spell: Callable[[float], str]
) -> Chart | None:
    """None if there is nothing to draw."""
    shown = [(period_label(start, by), _pooled(values, colours)) for start, values in columns[-MOST_BARS:]]
    if not (highest := max((sum(values.values()) for _, values in shown), default=0)):
        return None
    ceiling, slot = _ceiling(highest), 100 / len(shown)
    width = min(slot * 0.76, 6)
    used = {key for _, values in shown for key in values}
    legend = {key: colour for key, colour in {**colours, OTHERS: "others"}.items() if key in used}
    bars = []
    for place, (label, values) in enumerate(shown):
        blocks, top = [], 100.0
        for key in (key for key in legend if key in values):
            top -= (height := 100 * values[key] / ceiling)
            blocks.append((legend[key], round(top, 2), round(height, 2)))
        told = f"{label}: {', '.join(f'{key} {spell(value)}' for key, value in values.items())}"
        bars += [Bar(round((place + 0.5) * slot - width / 2, 2), told, blocks)] if blocks else []
    step = math.ceil(len(shown) / _MOST_TICKS)
    ticks = [(round((place + 0.5) * slot, 2), shown[place][0]) for place in range(step // 2, len(shown), step)]
    levels = [(100 - 100 * share, spell(ceiling * share)) for share in (0, 0.5, 1)]
    return Chart(bars, round(width, 2), levels, ticks, legend, len(columns) - len(shown))


def _pooled(values: Mapping[str, float], colours: Mapping[str, str]) -> dict[str, float]:
    pooled: dict[str, float] = defaultdict(float)
    for key, value in values.items():
        if value > 0:
            pooled[key if key in colours else OTHERS] += value
    return pooled


def _ceiling(highest: float) -> float:
    """A round number whose half is round too, and at least two cents."""
    power = 10.0 ** math.floor(math.log10(max(highest, 0.02)))
    steps = (2, 4, 6, 8, 10) if power in (1, 0.01) else (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
    return next(step * power for step in steps if step * power >= highest)
