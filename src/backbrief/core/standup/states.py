"""Decides whether a session needs a person, from its summary and from its card."""

from collections import Counter
from collections.abc import Sequence

from backbrief.core.card.failures import ALARMING_FAILURES
from backbrief.core.text import one_line
from backbrief.schemas.card import Card, CardAlerts
from backbrief.schemas.evidence import EndingKind, Observed, Ran
from backbrief.schemas.standup import FINISHED, DigestSession
from backbrief.schemas.summary import Claim, Outcome, SummaryStatus

_TROUBLE = (Outcome.BLOCKED, Outcome.FAILED, Outcome.PARTIAL)
_CUT_OFF = {
    EndingKind.USAGE_LIMIT: "hit a usage limit",
    EndingKind.API_ERROR: "ended on an API error",
    EndingKind.INTERRUPTED: "interrupted",
    EndingKind.MID_CALL: "stopped mid-call",
    EndingKind.NO_REPLY: "no reply yet",
}
_REFUSED, _FAILING, _CONTRADICTED, _OPEN = "refused", "left failing", "contradicted", "open"
_GRAVITY = (Outcome.BLOCKED, _REFUSED, Outcome.FAILED, _FAILING, Outcome.PARTIAL, *_CUT_OFF.values(), _OPEN)


def concerns_of(card: Card | CardAlerts) -> list[Claim]:
    """Lists the checks and deliveries that nothing put right, and a close on a refusal or a run of failures."""
    found: list[Ran] = list(card.left_failing)
    cited = {ref for item in found for ref in item.refs}
    last = set(card.trailing_failures) - cited
    found += [each for each in card.commands if each.status is Observed.REFUSED and last.intersection(each.refs)][-1:]
    concerns = [
        Claim(text=f"{item.status}: {one_line(item.command, 100)}", refs=list(item.refs[-1:])) for item in found
    ]
    if not concerns and len(card.trailing_failures) >= ALARMING_FAILURES:
        concerns.append(Claim(text="failed: its last tool calls", refs=card.trailing_failures[-ALARMING_FAILURES:]))
    return concerns


def state_of(session: DigestSession) -> str:
    """Names a session's state.

    Only a current summary that says `finished` can excuse what the card shows, such as a test meant to fail.
    """
    prose = session.prose
    if prose and prose.outcome in _TROUBLE:
        return str(prose.outcome)
    is_finished = bool(prose and prose.current and prose.outcome is Outcome.FINISHED)
    if any(concern.text.startswith(_REFUSED) for concern in session.concerns):
        return _REFUSED
    if session.concerns and not is_finished:
        return _FAILING
    if cut_off := _CUT_OFF.get(session.ending.kind):
        return cut_off
    if session.open_items or session.contradicted:
        return _OPEN if session.open_items else _CONTRADICTED
    if prose is None:
        return "no summary"
    return FINISHED if is_finished else "outcome unknown" if prose.current else "changed since its summary"


def worst_first(sessions: Sequence[DigestSession]) -> list[DigestSession]:
    order = (*_GRAVITY, _CONTRADICTED)
    return sorted((each for each in sessions if each.needs_person), key=lambda each: order.index(each.state))


def coverage(sessions: Sequence[DigestSession]) -> dict[str, int]:
    statuses = Counter(str(session.summary.status) if session.summary else "pending" for session in sessions)
    return {"sessions": len(sessions), **{str(name): statuses[name] for name in (*SummaryStatus, "pending")}}
