"""Gathers a session's evidence in one pass over its entries."""

from collections.abc import Iterable
from dataclasses import dataclass

from backbrief.schemas.event import Entry


@dataclass(slots=True, frozen=True)
class Subagent:
    native_id: str
    title: str | None
    entries: Iterable[Entry]
    """Read once, after the parent's entries have all been read."""
