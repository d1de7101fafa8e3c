"""Tokens, cost and outcomes over time."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

Period = Literal["hour", "day"]
Split = Literal["model", "provider", "runtime", "host", "user", "project", "outcome"]
When = Annotated[str, Field(max_length=100, description="Hours back (48), days (7d), weeks (2w), a date or a time.")]
Zone = Annotated[str, Field(max_length=100, description="Such as Asia/Kolkata. By default, the archive's own.")]

NO_USER = "(no user)"
UNSUMMARIZED = "unsummarized"
"""Stands for the outcome of a session that has no summary."""


class Figures(BaseModel):
    calls: int = 0
    """Where a harness keeps only a total for each model, that is one call."""
    input: int = 0
    """Without cache reads and writes."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: float | None = 0
    """List price of the calls that have one. Null if there are only unpriced calls, and a floor if there are some."""
    unpriced_calls: int = 0
    partial_calls: int = 0
    """Calls whose transcript holds only part of their counts. If there are any, the tokens are a floor."""
    floor_calls: int = 0
    """Calls that cost at least what they are priced at. If there are any, the cost is a floor."""


class Share(Figures):
    key: str


class PeriodUsage(BaseModel):
    start: datetime | None
    """In the report's time zone. Null for calls of a session that has no time at all."""
    total: Figures
    shares: list[Share]


class OwnSpend(Figures):
    """Backbrief's own calls to one model. A local one has no price, and is not counted as unpriced."""

    purpose: str
    provider: str
    model: str
    local: bool


class Timeline(BaseModel):
    by: Period
    tz: str
    since: datetime | None
    until: datetime | None


class UsageReport(Timeline):
    split: Split
    totals: Figures
    shares: list[Share]
    """The dearest first."""
    periods: list[PeriodUsage]
    """Oldest first. Empty ones are included when there are 1,000 at most."""
    untimed_calls: int
    """Calls with no time of their own. They are in the totals, at their session's end."""
    auxiliary: Figures
    """What harnesses spent beside the conversation, on titles and the like. It is not in the totals."""
    backbrief: list[OwnSpend]
    """It is not in the totals, and only the time range applies to it."""


class ChartedUsage(BaseModel):
    """No more than a chart and its table can show."""

    report: UsageReport
    """Each of its periods is a bar."""
    periods_a_bar: int
    totals: list[PeriodUsage]
    """The latest hours or days that have calls, without their shares."""
    earlier_totals: int


class PeriodOutcomes(BaseModel):
    start: datetime | None
    outcomes: dict[str, int]


class Overview(Timeline):
    sessions: int
    outcomes: dict[str, int]
    statuses: dict[str, int]
    """Of summaries: `ok`, `skipped`, `failed` and `pending`."""
    unverified: int
    """Sessions with a claim that the evidence does not support."""
    periods: list[PeriodOutcomes]
