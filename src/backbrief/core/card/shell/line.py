"""Turns one shell line and its result into evidence."""

import shlex
from collections import defaultdict
from dataclasses import replace

from backbrief.core.card.shell.checks import Run, find_runs
from backbrief.core.card.shell.deliveries import find_attempts
from backbrief.core.card.shell.exits import LineEnd, Outcome, settle
from backbrief.core.card.shell.reports import plain_output
from backbrief.core.card.shell.syntax import Step
from backbrief.core.card.shell.wrappers import Call, read_calls
from backbrief.core.card.shell.writes import find_writes
from backbrief.schemas.event import Status
from backbrief.schemas.evidence import Change, Check, Cited, Command, Delivery, Observed

COMMAND_CHARS = 300
_MOST_CALLS = 200
_MOST_TARGETS = 20


def read_line(line: str, end: LineEnd) -> list[Cited]:
    """The line as a `Command`, then its checks, deliveries and writes in the order in which they ran."""
    calls = read_calls(line)[-_MOST_CALLS:]
    end = replace(end, output=plain_output(end.output))
    runs, attempts = find_runs(calls, end), find_attempts(calls, end.output)
    shown = {attempt.call.step: attempt.shown for attempt in attempts if attempt.shown}
    for run in runs:
        # Of the several runs of `make lint test`, a failure speaks for the command.
        if run.shown and (run.shown.status is Observed.FAILED or not (run.is_stage or run.call.step in shown)):
            shown[run.call.step] = run.shown
    outcomes = settle(calls, end, shown)
    found: dict[Step, list[Cited]] = defaultdict(list)
    for call in calls:
        found[call.step] += _changes(call, outcomes[call.step], end)
    for run in runs:
        siblings = [other for other in runs if other.call is run.call and other is not run]
        found[run.call.step].append(_check(run, _own_outcome(run, siblings, outcomes[run.call.step], end)))
    for attempt in attempts:
        outcome = outcomes[attempt.call.step]
        found[attempt.call.step].append(
            Delivery(
                kind=attempt.kind,
                command=_spelled(attempt.call),
                status=outcome.status,
                basis=outcome.basis,
                identifier=attempt.identifier,
                subject=attempt.subject,
            )
        )
    parts = [item for items in found.values() for item in items]
    return [_command(line, calls, end, parts), *parts]


def _command(line: str, calls: list[Call], end: LineEnd, parts: list[Cited]) -> Command:
    """An exit of 0 does not pass a line whose last run of some check failed, or was hidden."""
    status, basis = end.outcome.status, end.outcome.basis
    last = {part.runner: part for part in parts if isinstance(part, Check)}
    statuses = {check.status: runner for runner, check in last.items()}
    statuses |= {p.status: f"the {p.kind.replace('_', ' ')}" for p in parts if isinstance(p, Delivery)}
    if Observed.FAILED in statuses and end.status in (Status.PASSED, Status.UNKNOWN):
        status, basis = Observed.FAILED, f"{basis}, but the output shows that {statuses[Observed.FAILED]} failed"
    elif Observed.UNKNOWN in statuses and end.status is Status.PASSED:
        status, basis = Observed.UNKNOWN, f"{basis}, which does not show that {statuses[Observed.UNKNOWN]} passed"
    elif end.status is Status.PASSED and _ends_in_background(calls):
        status, basis = Observed.UNKNOWN, "left running in the background"
    return Command(command=_clipped(line.strip()), status=status, basis=basis, exit_code=end.exit_code)


def _ends_in_background(calls: list[Call]) -> bool:
    working = [call for call in calls if call.program not in ("echo", "sleep", "disown", "")]
    return bool(working) and working[-1].step.background


def _own_outcome(run: Run, siblings: list[Run], of_command: Outcome, end: LineEnd) -> Outcome:
    """One command may hold several runs, and its failure is not then each one's."""
    if not siblings and not run.is_stage:
        return of_command
    if run.shown and (end.is_over or run.shown.status is Observed.FAILED):
        return run.shown
    if of_command.status is not Observed.FAILED:
        return of_command if of_command.basis != "its closing lines" or _passed(run, end) else _NOT_SHOWN
    explained = any(other.shown and other.shown.status is Observed.FAILED for other in siblings)
    ambiguous = any(other.shown is None for other in siblings)
    return (
        Outcome(Observed.UNKNOWN, "its command failed, perhaps at another stage")
        if explained or ambiguous
        else of_command
    )


_NOT_SHOWN = Outcome(Observed.UNKNOWN, "its exit was hidden, and it printed no closing line")


def _passed(run: Run, end: LineEnd) -> bool:
    return run.call.step.decides and end.status is Status.PASSED


def _check(run: Run, outcome: Outcome) -> Check:
    runner, report = run.runner, run.report
    check = Check(
        kind=runner.kind,
        runner=runner.name,
        command=_spelled(run.call),
        status=outcome.status,
        basis=outcome.basis,
        targets=tuple(_clipped(target) for target in runner.targets[:_MOST_TARGETS]),
        folder=run.call.folder or None,
        ad_hoc=runner.ad_hoc,
    )
    if report is not None:
        check.passed, check.failed, check.skipped = report.passed, report.failed, report.skipped
        check.ran_nothing = report.ran_nothing
    return check


def _changes(call: Call, outcome: Outcome, end: LineEnd) -> list[Change]:
    # A redirection writes its file whatever becomes of the command.
    if not outcome.started or not end.is_over:
        status = Observed.REFUSED if outcome.status is Observed.REFUSED else Observed.UNKNOWN
    else:
        status = Observed.FAILED if outcome.status is Observed.FAILED and not call.step.writes else Observed.PASSED
    return [
        Change(path=edit.path, operation=edit.operation, status=status, inferred=True) for edit in find_writes(call)
    ]


def _spelled(call: Call) -> str:
    return _clipped(" ".join(shlex.quote(word) if " " in word else word for word in call.step.words))


def _clipped(text: str) -> str:
    return text if len(text) <= COMMAND_CHARS else text[: COMMAND_CHARS - 1] + "…"
