"""Turns one shell line and its result into evidence."""

import shlex
from collections import defaultdict
from dataclasses import replace

from backbrief.core.shell.check_runs import CheckRun, find_runs
from backbrief.core.shell.deliveries import DeliveryRun, find_deliveries
from backbrief.core.shell.exits import CommandResult, LineEnd, settle
from backbrief.core.shell.formats import FORMATS
from backbrief.core.shell.runner_reports import plain_output
from backbrief.core.shell.syntax import SimpleCommand, without_heredocs
from backbrief.core.shell.wrappers import Invocation, read_invocations
from backbrief.core.shell.writes import find_writes, saved_scripts
from backbrief.core.text import head_of
from backbrief.schemas.event import Status
from backbrief.schemas.evidence import Change, Check, CheckKind, Cited, Command, Delivery, Observed

_COMMAND_CHARS = 500
_MOST_CALLS = 200
_MOST_TARGETS = 20
_SHOW_FILES = ("cat", "tail", "grep", "rg")


def read_line(line: str, end: LineEnd) -> list[Cited]:
    """The line as a `Command`, then its checks, deliveries and writes in the order in which they ran."""
    calls = read_invocations(line)[-_MOST_CALLS:]
    end = replace(end, output=plain_output(end.output))
    runs, attempts = find_runs(calls, end), find_deliveries(calls, end)
    shown = {attempt.call.step: attempt.shown for attempt in attempts if attempt.shown}
    for run in runs:
        # Of the several runs of `make lint test`, a failure speaks for the command.
        if run.shown and (run.shown.status is Observed.FAILED or not (run.is_stage or run.call.step in shown)):
            shown[run.call.step] = run.shown
    outcomes = settle(calls, end, shown)
    found: dict[SimpleCommand, list[Cited]] = defaultdict(list)
    scripts = saved_scripts(calls)
    for call in calls:
        found[call.step] += _changes(call, scripts, outcomes[call.step], end)
    for run in runs:
        siblings = [other for other in runs if other.call is run.call and other is not run]
        outcome = outcomes[run.call.step]
        found[run.call.step].append(_check(run, _among(siblings, run, outcome, end) if siblings else outcome))
    for attempt in attempts:
        found[attempt.call.step].append(_delivery(attempt, outcomes[attempt.call.step]))
    parts = [item for items in found.values() for item in items]
    return [_command(line, calls, end, parts), *parts]


def read_log(check: Check, line: str, output: str) -> Check | None:
    """The end of an earlier run, if this line shows the file that its output was sent to."""
    if not any(call.program in _SHOW_FILES and check.log in call.args for call in read_invocations(line)):
        return None
    for run in find_runs(read_invocations(check.command), LineEnd(Status.UNKNOWN, output=plain_output(output))):
        if run.runner.kind is check.kind and run.shown and run.report and run.report.closing:
            # One package's "ok" in a log that is still growing is not the end.
            if run.report.ok and FORMATS[run.report.format].adds_up and "background" in check.basis:
                return None
            return replace(_check(run, replace(run.shown, basis="its log, read later")), folder=check.folder)
    return None


def _command(line: str, calls: list[Invocation], end: LineEnd, parts: list[Cited]) -> Command:
    """An exit of 0 does not pass a line in which the last run of some check failed, or was hidden."""
    status, basis = end.outcome.status, end.outcome.basis
    last = {(part.runner, part.targets): part for part in parts if isinstance(part, Check)}
    named = {check.status: check.runner for check in last.values()}
    named |= {part.status: f"the {part.kind.replace('_', ' ')}" for part in parts if isinstance(part, Delivery)}
    if Observed.FAILED in named and end.status in (Status.PASSED, Status.UNKNOWN):
        status, basis = Observed.FAILED, f"{basis}, but the output shows that {named[Observed.FAILED]} failed"
    elif Observed.UNKNOWN in named and end.status is Status.PASSED:
        status, basis = Observed.UNKNOWN, f"{basis}, which does not show that {named[Observed.UNKNOWN]} passed"
    elif end.status is Status.PASSED and _ends_in_background(calls):
        status, basis = Observed.UNKNOWN, "left running in the background"
    text = without_heredocs(line) if len(line) > _COMMAND_CHARS else line
    return Command(command=_clipped(text.strip()), status=status, basis=basis, exit_code=end.exit_code)


def _ends_in_background(calls: list[Invocation]) -> bool:
    working = [call for call in calls if call.program not in ("echo", "sleep", "disown", "")]
    return bool(working) and working[-1].step.background


def _among(siblings: list[CheckRun], run: CheckRun, of_command: CommandResult, end: LineEnd) -> CommandResult:
    """One command may hold several runs, and what one of them printed says nothing of another."""
    # BUILD FAILED is the build's own word, and does not say that it was the tests.
    is_builds_word = run.report and not run.report.ok and FORMATS[run.report.format].kind is None
    is_anothers = is_builds_word and run.runner.kind is not CheckKind.BUILD and not run.runner.launches
    if run.shown and not is_anothers and (end.is_over or run.shown.status is Observed.FAILED):
        return run.shown
    if of_command.status is Observed.FAILED:
        if any(other.shown is None or other.shown.status is Observed.FAILED for other in siblings):
            return CommandResult(Observed.UNKNOWN, "its command failed, perhaps at another stage")
    elif end.is_over and any(other.shown is of_command for other in siblings):
        vouched_for = run.call.step.decides and end.status is Status.PASSED
        return end.outcome if vouched_for else CommandResult(Observed.UNKNOWN, "it printed no closing line")
    return of_command


def _check(run: CheckRun, outcome: CommandResult) -> Check:
    runner, report = run.runner, run.report
    check = Check(
        kind=runner.kind,
        runner=runner.name,
        command=_spelled(run.call),
        status=outcome.status,
        basis=outcome.basis,
        targets=tuple(_clipped(target) for target in runner.targets[:_MOST_TARGETS]),
        folder=run.call.folder or None,
        log=next((_clipped(path) for path in run.call.step.writes if path != "/dev/null"), None),
        ad_hoc=runner.ad_hoc,
    )
    if report is not None:
        check.passed, check.failed, check.skipped = report.passed, report.failed, report.skipped
        check.ran_nothing = report.ran_nothing
    return check


def _delivery(attempt: DeliveryRun, outcome: CommandResult) -> Delivery:
    return Delivery(
        kind=attempt.kind,
        command=_spelled(attempt.call),
        status=outcome.status,
        basis=outcome.basis,
        identifier=attempt.identifier and _clipped(attempt.identifier),
        subject=attempt.subject and _clipped(attempt.subject),
    )


def _changes(call: Invocation, scripts: dict[str, str], outcome: CommandResult, end: LineEnd) -> list[Change]:
    if not outcome.started or not end.is_over:
        status = Observed.REFUSED if outcome.status is Observed.REFUSED else Observed.UNKNOWN
    else:
        # A redirection writes its file whatever becomes of the command.
        status = Observed.FAILED if outcome.status is Observed.FAILED and not call.step.writes else Observed.PASSED
    return [
        Change(path=each.path, operation=each.operation, status=status, inferred=True)
        for each in find_writes(call, scripts)
    ]


def _spelled(call: Invocation) -> str:
    return _clipped(" ".join(shlex.quote(word) if " " in word else word for word in call.step.words))


def _clipped(text: str) -> str:
    return head_of(text, _COMMAND_CHARS)
