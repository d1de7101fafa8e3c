"""A case's session, prepared for a writer and for grading just as an archived one is."""

from collections.abc import Sequence
from dataclasses import dataclass

from backbrief.core.card.evidence import Subagent, gather
from backbrief.core.card.metrics import MetricsCounter
from backbrief.core.claims.audit import audit
from backbrief.core.redaction import Redact
from backbrief.core.summary.compact import ModelInput, compact
from backbrief.schemas.card import Touched
from backbrief.schemas.event import Entry


@dataclass(frozen=True)
class Transcript:
    entries: list[Entry]
    subagents: list[Subagent]
    branch: str | None
    cwd: str | None

    def touched(self, ticket_patterns: Sequence[str] | None) -> Touched:
        tally = MetricsCounter(ticket_patterns)
        for entry in self.entries:
            tally.add(entry)
        tally.add_tickets(self.branch or "")
        return tally.touched()

    def model_input(self, redact: Redact, *, max_input_chars: int, max_segments: int) -> ModelInput:
        evidence = gather(self.entries, self.subagents, cwd=self.cwd)
        claims = audit(evidence)
        return compact(
            self.entries,
            evidence,
            claims,
            max_chars=max_input_chars,
            max_segments=max_segments,
            redact=redact,
            branch=self.branch,
        )
