"""Follows each failure of a check until something later answers it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from backbrief.core.card.code_changes import is_test_file
from backbrief.core.shell.deliveries import NOTHING_TO_COMMIT
from backbrief.core.shell.scope import covers, mends
from backbrief.schemas.evidence import END, Check, CheckKind, Delivery, Evidence, Observed, between

ALARMING_FAILURES = 3
"""A session that closes on this many failed tool results in a row needs a look."""

_MOST_OPEN = 30
_ASKS_FOR_A_FAILING_TEST = re.compile(
    r"\b(?:write|add|create|with)\b[^.\n]{0,40}(?:\b(?:failing|red) (?:\w+ )?tests?\b"
    r"|\btests?\b[^.\n]{0,40}\b(?:fails?|reproduc\w+|demonstrat\w+|expos\w+)\b)|\btests? first\b|\bTDD\b",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Failure:
    """A run that found fault with the code."""

    check: Check
    ended: int = END
    """The order of the run that mended it, or that took its place."""
    intended_from: int = END
    """The order from which it is known for a test that was written to fail."""

    @property
    def order(self) -> int:
        return self.check.order

    def stands_at(self, order: int) -> bool:
        return self.order < order <= min(self.ended, self.intended_from)


def speaks_of_the_work(check: Check) -> bool:
    """Whether a run got as far as checking the code that the session was working on."""
    return not (check.ran_nothing or check.on_old_code or check.status is Observed.REFUSED)


def find_failures(evidence: Evidence) -> list[Failure]:
    """Returns every failure in order, each with the place where it ended."""
    failures: list[Failure] = []
    unanswered: list[Failure] = []
    for check in filter(speaks_of_the_work, evidence.checks):
        for failure in unanswered:
            if mends(check, failure.check) or covers(check, failure.check):
                failure.ended = min(failure.ended, check.order)
        unanswered = [failure for failure in unanswered[-_MOST_OPEN:] if failure.ended > check.order]
        if _is_failure(check):
            failures.append(Failure(check, intended_from=_intended_from(check, evidence)))
            unanswered.append(failures[-1])
            if check.in_hook:
                failures[-1].ended = _hooks_passed_after(check, evidence.deliveries)
    return failures


def left_failing(failures: list[Failure], evidence: Evidence) -> Iterator[Check | Delivery]:
    """Yields, for each kind of check and of delivery, the last failure that nothing later answers."""
    yield from {failure.check.kind: failure.check for failure in failures if failure.stands_at(END)}.values()
    for delivery in {delivery.kind: delivery for delivery in evidence.deliveries}.values():
        if _is_still_owed(delivery, evidence):
            yield delivery


def _is_still_owed(delivery: Delivery, evidence: Evidence) -> bool:
    """Whether a delivery went wrong, and neither `git status` nor the person's next request has settled that."""
    if delivery.rewound or delivery.basis == NOTHING_TO_COMMIT:
        return False
    if delivery.status is Observed.REFUSED:
        return all(turn.holds(delivery) for turn in evidence.turns[-1:])
    later = between(evidence.commands, delivery.order, END)
    return delivery.status is Observed.FAILED and not any(delivery.kind in command.nothing_to for command in later)


def _is_failure(check: Check) -> bool:
    # A script that is only named like a test, and counts no failures, is as likely to be an experiment.
    is_experiment = check.ad_hoc and check.targets and not check.failed
    return check.status is Observed.FAILED and not check.rewound and not is_experiment


def _hooks_passed_after(check: Check, deliveries: list[Delivery]) -> int:
    """Returns the order at which the commit or push that a hook's check stopped went through, whatever it printed."""
    stopped = {each.kind for each in deliveries if each.refs == check.refs and each.status is Observed.FAILED}
    retried = (
        each for each in between(deliveries, check.order, END) if each.kind in stopped and each.refs != check.refs
    )
    return next((each.order for each in retried if each.status is Observed.PASSED and not each.skips_hooks), END)


def _intended_from(check: Check, evidence: Evidence) -> int:
    """Knows a test written to fail: its turn had changed only tests, and asked for that or went on to the fix."""
    turn = evidence.turn_at(check.order)
    if turn is None or check.kind is not CheckKind.TESTS:
        return END
    written = [change for change in between(evidence.changes, turn.began, check.order) if change.changes_code]
    if not written or not all(is_test_file(change.path) for change in written):
        return END
    asked = [said.text for said in turn.asked] + [each.title or "" for each in turn.within(evidence.delegations)]
    if any(map(_ASKS_FOR_A_FAILING_TEST.search, asked)):
        return check.order
    later = between(evidence.changes, check.order, turn.ended)
    return next((change.order for change in later if change.changes_code and not is_test_file(change.path)), END)
