"""What the chain asks before each call, and tells after it. The fleet answers from Postgres."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from backbrief.llm.provider import Provider, Usage
from backbrief.schemas.llm import Result


@dataclass(eq=False)
class NotNowError(Exception):
    """The call may not be made: its provider is down or full, or a daily cap is reached."""

    result: Result
    reason: str
    seconds: float
    """How long until it is worth asking again."""
    waits: bool = True
    """False when the work should count as failed meanwhile."""


@dataclass
class CallRecord:
    """How a call went. It starts at the worst, which stands if the caller is interrupted."""

    cost_usd: float | None
    result: Result = Result.ERROR
    usage: Usage | None = None
    responsive: bool = False
    """The provider showed that it is up, whatever the worth of its answer."""
    outage: tuple[str, float | None] | None = None
    """Why the provider should count as down, and for how long it asked to be left alone."""
    down_seconds: float | None = None
    """Set by the gate once it has noted the outage."""
    is_probe: bool = False
    """Set by the gate on the one call that finds out whether a provider is back."""


Gate = Callable[[Provider, float | None], AbstractContextManager[CallRecord]]
"""Takes a provider and the most that the call can cost. Holds a slot and that sum while open, or raises NotNowError."""
