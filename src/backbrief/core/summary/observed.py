"""The evidence and the audit's verdicts, as the lines that lead a model's input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backbrief.core.redaction import Redact
from backbrief.core.summary.steps import as_data
from backbrief.schemas.card import AuditedClaim, Verdict
from backbrief.schemas.evidence import Check, Cited, Evidence, Observed, Ran

_WORST_FIRST = (Verdict.CONTRADICTED, Verdict.STALE, Verdict.UNOBSERVED, Verdict.SUPPORTED)
_MOST_OF_A_KIND = 8


@dataclass(frozen=True)
class Observation:
    refs: tuple[str, ...]
    line: str


def observations(evidence: Evidence, claims: Sequence[AuditedClaim], room: int, redact: Redact) -> list[Observation]:
    """As many as fit in `room` characters, taken in order of weight."""
    kept = []
    for refs, text in _all(evidence, claims):
        line = "".join(f"[{ref}] " for ref in refs) + as_data(redact(text), 220)
        if len(line) < room:
            kept.append(Observation(tuple(refs), line))
            room -= len(line) + 1
    return kept


def _all(evidence: Evidence, claims: Sequence[AuditedClaim]) -> Iterator[tuple[Sequence[str], str]]:
    yield evidence.ending.refs, f"ending: {evidence.ending.kind.replace('_', ' ')}"
    ranked = [claim for verdict in _WORST_FIRST for claim in reversed(claims) if claim.verdict is verdict]
    for claim in ranked[:_MOST_OF_A_KIND]:
        yield claim.refs, f"agent's claim is {claim.verdict}: {claim.reason}"
    latest_checks = {(check.kind, check.runner, check.targets): check for check in evidence.checks}
    for check in sorted(latest_checks.values(), key=lambda check: check.order)[-_MOST_OF_A_KIND:]:
        yield check.refs, f"last run of {check.kind}{_by(check)}: {_ran(check)}{_counts(check)}"
    for delivery in evidence.deliveries[-_MOST_OF_A_KIND:]:
        what = " ".join(filter(None, (delivery.identifier, delivery.subject)))
        yield delivery.refs, f"{delivery.kind.replace('_', ' ')}{_by(delivery)}: {_ran(delivery)} {what}"
    refused = [command for command in evidence.commands if command.status is Observed.REFUSED]
    for command in refused[-_MOST_OF_A_KIND:]:
        yield command.refs, f"command{_by(command)}: {_ran(command)}"
    if evidence.unfinished_jobs:
        yield evidence.unfinished_jobs[-_MOST_OF_A_KIND:], "started in the background and never seen to end"
    edited = {change.path: change for change in evidence.changes if change.status is Observed.PASSED}
    for change in [change for change in edited.values() if not change.inferred][-3 * _MOST_OF_A_KIND :]:
        yield change.refs[:1], f"file edit ({change.operation}){_by(change)}: {change.path}"


def _ran(ran: Ran) -> str:
    return f"{ran.status.upper()}, {as_data(ran.command, 90)}"


def _by(item: Cited) -> str:
    return " by a subagent" if item.subagent else ""


def _counts(check: Check) -> str:
    counts = [f"{count} {name}" for name, count in (("passed", check.passed), ("failed", check.failed)) if count]
    return f" ({', '.join(counts)})" if counts else ""
