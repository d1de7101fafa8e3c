"""The stand-up, and the open items that outlive it."""

from datetime import date, datetime
from uuid import UUID

from pydantic import BaseModel

from backbrief.schemas.card import AuditedClaim, Quote
from backbrief.schemas.checks import Dropped
from backbrief.schemas.evidence import Ending
from backbrief.schemas.summary import Claim, Outcome, SummaryStatus

FINISHED = "finished"
UNJUDGED = ("no summary", "outcome unknown", "changed since its summary")
"""The states of a session that shows no trouble, and that nothing shows to be finished."""


class Item(Claim):
    id: str
    """It holds until the summary words the item otherwise."""


class OpenItem(Item):
    session_id: UUID
    project: str | None
    harness: str
    host: str
    opened_at: datetime
    """The time of the first event that it cites."""
    age_s: int
    resume: str | None
    """For a POSIX shell on `host`. Null if the harness has no such command."""


class OpenItems(BaseModel):
    total: int
    items: list[OpenItem]


class ClosedItem(Item):
    session_id: UUID
    closed_at: datetime


class Reading(BaseModel):
    """What the stand-up needs of a summary."""

    status: SummaryStatus
    request: str | None
    outcome: Outcome | None
    done: list[Claim]
    open_items: list[Item]
    """Without those that a person has closed."""
    next_step: str | None
    current: bool


class DigestSession(BaseModel):
    id: UUID
    project: str | None
    harness: str
    host: str
    title: str | None
    active_at: datetime
    edition: str
    """Changes whenever there is something new to tell of the session."""
    request: Quote | None
    final_reply: Quote | None
    ending: Ending
    contradicted: list[AuditedClaim]
    contradicted_left_out: int
    concerns: list[Claim]
    """What the card shows was left failing or refused."""
    summary: Reading | None
    state: str = ""
    """`finished`, one of `UNJUDGED`, or why it needs a person."""

    @property
    def prose(self) -> Reading | None:
        return self.summary if self.summary and self.summary.status is SummaryStatus.OK else None

    @property
    def open_items(self) -> list[Item]:
        return self.prose.open_items if self.prose else []

    @property
    def needs_person(self) -> bool:
        return self.state not in (FINISHED, *UNJUDGED)

    @property
    def headline(self) -> str:
        return (self.prose and self.prose.request) or self.title or "No request is recorded."


class SilentHost(BaseModel):
    name: str
    last_seen_at: datetime
    hours: int


class Sentence(BaseModel):
    text: str
    sessions: list[UUID]


class Paragraph(BaseModel):
    """A model's telling of one day."""

    day: date
    sentences: list[Sentence] = []
    provider: str | None = None
    model: str | None = None
    dropped: list[Dropped] = []
    sessions_left_out: int = 0
    reason: str | None = None
    """Why no model has written it."""


class Digest(BaseModel):
    hours: float
    """How far back it looks or, with `since_last`, how long ago the last one was."""
    since_last: bool = False
    coverage: dict[str, int]
    sessions: list[DigestSession]
    """All of them, newest first. Only the two texts are folded."""
    silent_hosts: list[SilentHost]
    hours_since_newest: float | None = None
    """Given when there is no session to tell of."""
    narrative: list[Paragraph] = []
    markdown: str = ""
    slack: str = ""
