"""Refuses the outcome `finished` where the end of a session shows otherwise."""

from collections.abc import Iterator, Sequence, Set

from backbrief.core.card.dialogue import asks_something
from backbrief.core.card.failures import ALARMING_FAILURES
from backbrief.core.claims.audit import judge
from backbrief.core.claims.finder import find_statements
from backbrief.core.claims.statement import Stance
from backbrief.core.summary.check_context import AnswerPart, CheckContext
from backbrief.core.summary.successes import unshown_successes
from backbrief.schemas.card import ClaimKind, Verdict
from backbrief.schemas.evidence import EndingKind, Evidence, Observed

_LEAD = "cannot be finished:"


def reasons_against_finished(
    parts: Sequence[AnswerPart], context: CheckContext, admitted: Set[ClaimKind]
) -> Iterator[tuple[str, str]]:
    """Yields the name of each check that fails, with its reason."""
    evidence, ending = context.evidence, context.evidence.ending.kind
    if not _reached_its_end(evidence):
        if ending in (EndingKind.NO_REPLY, EndingKind.EMPTY) or not evidence.replies:
            yield "finished_without_reply", f"{_LEAD} the session ends with no reply from the agent"
        if ending not in (EndingKind.CLEAN, EndingKind.NO_REPLY, EndingKind.EMPTY):
            yield "finished_but_cut_off", f"{_LEAD} the session was cut off ({ending.replace('_', ' ')})"
    if len(evidence.trailing_failures) >= ALARMING_FAILURES:
        refs = ", ".join(evidence.trailing_failures[-ALARMING_FAILURES:])
        yield "finished_on_failures", f"{_LEAD} the session closes on failed tool results ({refs})"
    if reason := next(_contradictions(parts, context, admitted), None):
        yield "finished_but_contradicted", f"{_LEAD} {reason}"


def _reached_its_end(evidence: Evidence) -> bool:
    """Whether the last request was seen through: to a reply, or to a delivery, at which a saved transcript may stop."""
    if evidence.ending.kind is EndingKind.CLEAN:
        return True
    if not evidence.turns:
        return False
    last = evidence.turns[-1]
    if last.request and not last.tool_calls and not asks_something(last.request.text) and len(evidence.turns) > 1:
        # "Yes" to a question asks for work, and "thanks" does not.
        return (reply := evidence.turns[-2].reply) is not None and not reply.text.rstrip().endswith("?")
    if evidence.ending.kind not in (EndingKind.NO_REPLY, EndingKind.MID_CALL):
        return False
    delivered = last.within(evidence.deliveries)[-1:]
    changed = last.within(evidence.changes)[-1:]
    return any(
        each.status in (Observed.PASSED, Observed.UNKNOWN) and all(change.order < each.order for change in changed)
        for each in delivered
    )


def _contradictions(parts: Sequence[AnswerPart], context: CheckContext, admitted: Set[ClaimKind]) -> Iterator[str]:
    """Yields the successes, in the last turn's replies or in the summary, that the evidence contradicts."""
    for reply in (reply for turn in context.evidence.turns[-1:] for reply in turn.replies):
        for statement in (each for each in find_statements(reply.text) if each.stance is Stance.ASSERTED):
            if (found := judge(statement, context.index, reply.order)) and found.verdict is Verdict.CONTRADICTED:
                yield f"the agent told of a success ({reply.refs[0]}), but {found.why}"
    for statement, found in (each for part in parts for each in unshown_successes(part, context, admitted)):
        if found.verdict is Verdict.CONTRADICTED and statement.kind not in (ClaimKind.TEST_COUNT, ClaimKind.FILE):
            yield f"it rests on a success, but {found.why}"
