"""Works out how each command of a line ended, from the line's one exit and from what the others printed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from backbrief.core.shell.syntax import SimpleCommand
from backbrief.core.shell.wrappers import Invocation
from backbrief.schemas.event import Status
from backbrief.schemas.evidence import Observed

# When a chain fails, these are not taken for the cause unless they complain.
_SELDOM_FAIL = frozenset(
    {"", "cd", "pushd", "popd", "echo", "printf", "export", "unset", "set", "source", ".", "true", "mkdir", "sleep"}
    | {"pwd", "date", "chmod", "tail", "head", "tee", "cat", "touch", "rm", "cp", "mv", "sed", "wc", "sort", "nvm"}
)
_GIT_SELDOM_FAILS = frozenset({"add", "status", "log", "show", "rev-parse"})
_EXIT_VARIABLE = re.compile(r"\$\?|\$\{\?\}|\$\{PIPESTATUS\[0\]\}")
_COMPLAINT = re.compile(r"^(?:\S{1,40}: ?(?:line \d+: |\d+: )?)?(\w{1,20}|\.):(?:\d+:)? ", re.MULTILINE)
_ADD_FAILED = re.compile(r"^fatal: (?:pathspec|not a git|Unable to create)|^The following paths are ignored", re.M)
_MOST_ECHOES = 20


@dataclass(slots=True, frozen=True)
class CommandResult:
    status: Observed
    basis: str
    started: bool = True
    """False when it is known not to have run."""


@dataclass(slots=True, frozen=True)
class LineEnd:
    """What the harness observed of a whole line. `status` is None when it has no result."""

    status: Status | None
    exit_code: int | None = None
    output: str = ""

    @property
    def is_over(self) -> bool:
        return self.status in (Status.PASSED, Status.FAILED, Status.UNKNOWN)

    @property
    def outcome(self) -> CommandResult:
        code = None if self.exit_code is None else f"exit {self.exit_code}"
        match self.status:
            case Status.PASSED:
                benign = f"{code}, which the harness took as no error" if self.exit_code else code
                return CommandResult(Observed.PASSED, benign or "the harness reported no error")
            case Status.FAILED:
                return CommandResult(Observed.FAILED, code or "the harness reported an error")
            case Status.REFUSED:
                return CommandResult(Observed.REFUSED, "it was not allowed to run", started=False)
            case Status.STARTED:
                return CommandResult(Observed.UNKNOWN, "started, and its end was never seen")
            case Status.INTERRUPTED:
                return CommandResult(Observed.UNKNOWN, "interrupted")
            case Status.UNKNOWN:
                return CommandResult(Observed.UNKNOWN, "no exit status was recorded")
        return CommandResult(Observed.UNKNOWN, "no result was recorded")


def settle(
    calls: Sequence[Invocation], end: LineEnd, shown: Mapping[SimpleCommand, CommandResult]
) -> dict[SimpleCommand, CommandResult]:
    """`shown` holds what commands said of themselves in the output."""
    if not end.is_over:
        failures = {step: outcome for step, outcome in shown.items() if outcome.status is Observed.FAILED}
        return {call.step: failures.get(call.step, end.outcome) for call in calls}
    known = dict(shown)
    for step, echoed in _echoed_exits(calls, end.output).items():
        if step not in known or known[step].status is Observed.PASSED:
            known[step] = echoed
    _pass_those_needed(known)
    if end.status is Status.FAILED:
        _blame(calls, end, known)
    outcomes: dict[SimpleCommand, CommandResult] = {}
    for call in calls:
        outcomes[call.step] = known.get(call.step) or _by_position(call.step, end, outcomes)
    return outcomes


def _by_position(step: SimpleCommand, end: LineEnd, earlier: Mapping[SimpleCommand, CommandResult]) -> CommandResult:
    if step.decides and end.status is Status.PASSED and not end.exit_code:
        return end.outcome
    before = earlier.get(step.needs) if step.needs else None
    if before and (before.status is Observed.FAILED or not before.started):
        return CommandResult(Observed.UNKNOWN, "never ran: the command before it failed", started=False)
    if step.background:
        return CommandResult(Observed.UNKNOWN, "left running in the background")
    if end.status is Status.UNKNOWN:
        return end.outcome
    if step.decides:
        return CommandResult(
            Observed.UNKNOWN, f"the line ended with {end.outcome.basis}, which may be another command's"
        )
    return CommandResult(Observed.UNKNOWN, f"{'a pipe' if step.piped_to else 'the rest of the line'} hid its exit")


def _pass_those_needed(known: dict[SimpleCommand, CommandResult]) -> None:
    for step in list(known):
        needed = step.needs
        while needed is not None and needed not in known:
            if needed.joiner == "||":
                break
            known[needed] = CommandResult(Observed.PASSED, "the command after its && ran")
            needed = needed.needs


def _blame(calls: Sequence[Invocation], end: LineEnd, known: dict[SimpleCommand, CommandResult]) -> None:
    """Lays a failed line's exit on one command, where only one can have caused it."""
    deciding = [call for call in calls if call.step.decides]
    if any(known[call.step].status is Observed.FAILED for call in deciding if call.step in known):
        return
    complainers = set(_COMPLAINT.findall(end.output))
    if _ADD_FAILED.search(end.output):
        complainers.add("git")
    open_calls = [call for call in deciding if call.step not in known]
    suspects = [call for call in open_calls if call.program in complainers and _seldom_fails(call)][:1]
    suspects = suspects or [call for call in open_calls if not _seldom_fails(call)]
    if len(suspects) == 1:
        known[suspects[0].step] = end.outcome
        _pass_those_needed(known)
    elif not suspects and len(deciding) == 1 and open_calls:
        known[deciding[0].step] = end.outcome
    elif not suspects and deciding and deciding[-1].step in known:
        # A coverage threshold, a crash on the way out, or a later stage of the same script.
        last = deciding[-1].step
        if known[last].status is Observed.PASSED:
            known[last] = CommandResult(Observed.FAILED, f"{end.outcome.basis}, though its output shows no failure")
        else:
            known[last] = CommandResult(Observed.FAILED, known[last].basis)


def _seldom_fails(call: Invocation) -> bool:
    if call.program == "git":
        return not _GIT_SELDOM_FAILS.isdisjoint(call.args[:1])
    return call.program in _SELDOM_FAIL


def _echoed_exits(calls: Sequence[Invocation], output: str) -> dict[SimpleCommand, CommandResult]:
    """Reads `cmd; echo "exit: $?"` and `cmd && echo OK || echo BROKEN`."""
    found: dict[SimpleCommand, CommandResult] = {}
    echoes = [call for call in calls if call.program == "echo" and not call.step.in_block][:_MOST_ECHOES]
    texts = [" ".join(arg for arg in echo.args if arg not in ("-e", "-n")).strip() for echo in echoes]
    lines = output.split("\n") if echoes else []
    feeders = {call.step.piped_to: call.step for call in calls if call.step.piped_to}
    for at, (echo, text) in enumerate(zip(echoes, texts, strict=True)):
        subject = echo.step.follows
        if subject is None or not text or subject.background or echo.step.writes:
            continue
        parts = _EXIT_VARIABLE.split(text)
        if len(parts) == 1 and echo.step.joiner not in ("&&", "||"):
            continue
        printed = _codes_between(parts[0], parts[-1], lines) if len(parts) == 2 else [0] * lines.count(text)
        if len(printed) != texts.count(text):
            continue
        if len(parts) == 2:
            while "PIPESTATUS" in text and subject in feeders:
                subject = feeders[subject]
            code = printed[texts[:at].count(text)]
            if code == 0 or subject.needs is None or subject.needs.is_cd:
                found[subject] = CommandResult(Observed.FAILED if code else Observed.PASSED, f"exit {code}, as echoed")
        elif echo.step.joiner == "&&":
            found[echo.step] = CommandResult(Observed.PASSED, "its output")
        elif echo.step.joiner == "||":
            subject = subject.needs if subject.words[:1] == ["echo"] and subject.needs else subject
            if subject.needs is None or subject.needs.is_cd:
                found[subject] = CommandResult(Observed.FAILED, "the command after its || ran")
    return found


def _codes_between(before: str, after: str, lines: list[str]) -> list[int]:
    fitting = (line for line in lines if line.startswith(before) and line.endswith(after))
    middles = (line.removeprefix(before).removesuffix(after) for line in fitting)
    return [int(middle) for middle in middles if middle.isdecimal() and len(middle) <= 3]
