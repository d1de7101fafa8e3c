"""Sessions as a person leafs through them."""

from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from backbrief.schemas.views import ListedSession, SearchHit, StoredSummary

OutcomeName = Literal["finished", "partial", "blocked", "failed", "unknown", "unsummarized"]


class BrowsedSession(ListedSession):
    hits: list[SearchHit]
    """Where the query's words are, if there is a query."""


class SessionPage(BaseModel):
    sessions: list[BrowsedSession]
    has_more: bool


class Facets(BaseModel):
    """The values that a filter can take."""

    projects: list[str]
    harnesses: list[str]
    hosts: list[str]
    users: list[str]
    providers: list[str]


class Outline(BaseModel):
    """What there is of a session beside its card."""

    id: UUID
    subagent: bool
    parent_id: UUID | None
    subagents: dict[str, UUID]
    """By native id."""
    last_seq: int
    harness_version: str | None
    stamp: str
    summaries: list[StoredSummary]
    """One for each kind and prompt version, the oldest first."""
