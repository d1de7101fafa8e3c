"""Works out a session's own columns from what is stored and what a batch adds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from uuid import UUID

from backbrief.ledger.queries.sessions import SessionRow
from backbrief.schemas.batch import Batch
from backbrief.schemas.event import Event

_OF_FIRST_HOST = ("reader_version", "mode", "recorded_remote", "parent_id", "subagent", "hides_failures")
_OF_LATEST_COPY = ("title", "branch", "harness_version", "passed_over")


@dataclass(frozen=True, kw_only=True)
class SessionHeader:
    """The columns of a session that its batches fill in. The defaults are those of a session that is not stored yet."""

    reader_version: int
    title: str | None = None
    branch: str | None = None
    mode: str | None = None
    harness_version: str | None = None
    cwd: str | None = None
    root: str | None = None
    recorded_remote: str | None = None
    parent_id: UUID | None = None
    project_id: UUID | None = None
    subagent: bool = False
    reports_usage: bool = False
    hides_failures: bool = False
    local_only: bool = False
    was_read_here: bool = False
    worked_in: list[str] = field(default_factory=list)
    passed_over: dict[str, int] = field(default_factory=dict)
    opened_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    last_seq: int = 0

    @classmethod
    def of(cls, row: SessionRow) -> "SessionHeader":
        return cls(**{each.name: getattr(row, each.name) for each in fields(cls)})

    def after(self, batch: Batch, project_id: UUID | None, added: Sequence[Event]) -> "SessionHeader":
        """Returns the header once `batch` is stored. `added` are those of its events that were not known."""
        info, found, times = batch.info, batch.repository, self._times(batch, added)
        return SessionHeader(
            reader_version=self.reader_version if batch.all_keys is None else batch.reader_version,
            title=info.title or self.title,
            branch=info.branch or self.branch,
            mode=info.mode or self.mode,
            harness_version=info.harness_version or self.harness_version,
            cwd=self.cwd or info.cwd,
            root=found.root if found and self.root is None else self.root,
            recorded_remote=self.recorded_remote or (found.remote if found else None),
            parent_id=batch.parent_id or self.parent_id,
            project_id=self.project_id or project_id,
            subagent=info.subagent or self.subagent,
            reports_usage=info.reports_usage or self.reports_usage,
            hides_failures=info.hides_failures,
            local_only=batch.local_only or self.local_only,
            was_read_here=self.was_read_here,
            worked_in=sorted({*self.worked_in, *batch.began_in, *batch.worked_in}),
            passed_over=batch.passed_over,
            opened_at=min(filter(None, (self.opened_at, info.opened_at)), default=None),
            started_at=min(times, default=None),
            ended_at=max(times, default=None),
            last_seq=self.last_seq + len(added),
        )

    def continued_by(self, guest: "SessionHeader") -> "SessionHeader":
        """Returns the header that another host's copy would give, without the changes that it may not make."""
        kept = _OF_FIRST_HOST if guest.ended_at != self.ended_at else (*_OF_FIRST_HOST, *_OF_LATEST_COPY)
        return replace(guest, **{name: getattr(self, name) for name in kept})

    def _times(self, batch: Batch, added: Sequence[Event]) -> list[datetime]:
        """Lists the times that the session must span. A format that times no event gives its opening and closing."""
        # Only what is new, as an event that is known may have turned out to be a copy of another session's.
        times = [event.at for event in added if event.at and not event.inherited]
        is_untimed = not any(keyed.event.at for keyed in batch.events)
        if is_untimed and (added or not (self.last_seq or self.ended_at)):
            times += filter(None, (batch.info.opened_at, batch.info.closed_at))
        return [*times, *filter(None, (self.started_at, self.ended_at))]
