"""Two groups of sessions, side by side."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

UNKNOWN_STAMP = "unknown"

Unit = Literal["share", "tokens", "usd", "seconds"]


class Mark(BaseModel):
    name: str
    at: datetime


class Choice(BaseModel):
    selector: str
    """What to give `compare`."""
    sessions: int
    first_at: datetime | None
    last_at: datetime | None


class Choices(BaseModel):
    """Each list has the latest first."""

    marks: list[Mark]
    stamps: list[Choice]
    models: list[Choice]
    versions: list[Choice]


class Side(BaseModel):
    selector: str
    sessions: int


class Estimate(BaseModel):
    value: float | None
    n: int
    """The sessions that it rests on."""


class Contrast(BaseModel):
    metric: str
    label: str
    unit: Unit
    a: Estimate
    b: Estimate
    scale: Literal["difference", "ratio"]
    """`change` and `interval` are b - a, or b / a."""
    change: float | None
    interval: tuple[float, float] | None
    verdict: Literal["a is better", "b is better", "about the same", "not enough data"]
    sessions_needed: int | None
    """With not enough data: about how many on each side would tell. Null if no session has this figure."""


class Comparison(BaseModel):
    a: Side
    b: Side
    confidence: float
    metrics: list[Contrast]
    warnings: list[str]
