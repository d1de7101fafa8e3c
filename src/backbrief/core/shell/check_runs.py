"""Matches the check runs of a line with the closing lines in its output."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from backbrief.core.shell.exits import CommandResult, LineEnd
from backbrief.core.shell.formats import FORMATS
from backbrief.core.shell.runner_reports import RunnerReport, merge, read_reports
from backbrief.core.shell.runners import Runner, find_runners
from backbrief.core.shell.syntax import SimpleCommand
from backbrief.core.shell.wrappers import Invocation
from backbrief.schemas.event import Status
from backbrief.schemas.evidence import CheckKind, Observed

CLOSING_LINES = "its closing lines"

_MISSING = re.compile(
    r"(?:^|[ /])([\w.-]{1,40}): (?:command )?not found|command not found: (\S+)|No module named ([\w.]+)$"
    r"|Failed to spawn: `(\S+)`|Missing script: \"?([\w:-]+)",
    re.MULTILINE,
)
_NO_OUTPUT = re.compile(r"(?:\(?(?:\w+ completed with )?no (?:output|content)\)?)?", re.IGNORECASE)
_KEEP_EVERY_LINE = frozenset({"head", "tail", "cat", "tee"})


@dataclass(slots=True)
class CheckRun:
    call: Invocation
    runner: Runner
    report: RunnerReport | None = None
    shown: CommandResult | None = None
    """What the output says of it."""
    is_stage: bool = False
    """Known only by its closing line, among the output of a launcher that was run for something else."""
    launcher_failed: bool = False


def find_runs(calls: Sequence[Invocation], end: LineEnd) -> list[CheckRun]:
    runs = [CheckRun(call, runner) for call in calls for runner in find_runners(call)]
    if not runs or end.status is Status.REFUSED:
        return runs
    heard = _hand_out_reports(runs, end.output)
    missing = {name for names in _MISSING.findall(end.output) for name in names if name}
    for run in runs:
        if run.report is None and not missing.isdisjoint({run.call.program, *run.runner.name.split()[-1:]}):
            run.report = RunnerReport(run.runner.name, ok=False, closing=False, ran_nothing=True)
            run.shown = CommandResult(Observed.FAILED, "the runner was not found")
        else:
            run.shown = _shown(run, end)
    runs += _stages(runs, end, heard)
    for run in runs:
        is_explained = any(other.call is run.call and other.report and not other.report.ok for other in runs)
        if run.launcher_failed and not is_explained:
            run.shown = CommandResult(Observed.FAILED, "an error followed its closing lines")
    return runs


def _hand_out_reports(runs: list[CheckRun], output: str) -> set[str]:
    """Returns the formats that some run was expected to print."""
    listeners: dict[str, list[CheckRun]] = defaultdict(list)
    for run in runs:
        for name in _formats(run.runner):
            listeners[name].append(run)
    given: dict[int, list[RunnerReport]] = defaultdict(list)
    for name, candidates in listeners.items():
        for run, reports in _share(name, candidates, output):
            given[id(run)] += reports
    for run in runs:
        run.report = _combined(run.runner, given[id(run)])
        run.launcher_failed = any(report.closing and not report.ok for report in given[id(run)])
    return set(listeners)


def _formats(runner: Runner) -> list[str]:
    if not runner.launches:
        return list(runner.formats)
    stages = {CheckKind.BUILD: ("tsc", "compiler", "rustc"), CheckKind.TESTS: ("rustc",)}.get(runner.kind, ())
    return [*(name for name, known in FORMATS.items() if known.kind is runner.kind), *stages, *runner.formats]


def _share(name: str, runs: list[CheckRun], output: str) -> list[tuple[CheckRun, list[RunnerReport]]]:
    """Which run printed which of a format's closing lines. Where that cannot be told, none gets any."""
    if not (reports := read_reports(name, output)):
        return []
    steps = list(dict.fromkeys(run.call.step for run in runs))
    adds_up = FORMATS[name].adds_up
    if len(steps) == 1:
        if len(runs) > 1 and runs[0].runner.launches and FORMATS[name].kind is None:
            return []  # `make lint test`: make's own error does not say which
        repeats = adds_up or steps[0].in_block or runs[0].runner.launches
        return [(run, reports if repeats else reports[-1:]) for run in runs]
    in_one_chain = not adds_up and FORMATS[name].kind is not None and all(step.decides for step in steps)
    if reports[0].closing and (len(reports) == len(steps) or (in_one_chain and len(reports) < len(steps))):
        by_step = dict(zip(steps, reports, strict=False))
        return [(run, [by_step[run.call.step]]) for run in runs if run.call.step in by_step]
    direct = [run for run in runs if not run.runner.launches]
    return _share(name, direct, output) if 0 < len(direct) < len(runs) else []


def _combined(runner: Runner, reports: list[RunnerReport]) -> RunnerReport | None:
    """The runner's own closing lines, or else whatever its launcher said."""
    own = [report for report in reports if FORMATS[report.format].kind is runner.kind]
    others = [report for report in reports if FORMATS[report.format].kind is not runner.kind]
    if not (closing := [report for report in own if report.closing]):
        report = merge(own + others)
        counts_are_foreign = report is not None and FORMATS[report.format].kind not in (None, runner.kind)
        return replace(report, failed=None) if report and counts_are_foreign else report
    return merge(closing)


def _shown(run: CheckRun, end: LineEnd) -> CommandResult | None:
    report, step = run.report, run.call.step
    if report is None:
        is_clean = run.runner.silent and end.status is Status.PASSED and _printed_nothing(run.call, end.output)
        return CommandResult(Observed.PASSED, "it printed nothing, as it does when all is well") if is_clean else None
    if not report.ok:
        # A passing test may well print a traceback, and so may another command of the line.
        is_anothers = run.runner.ad_hoc and not step.piped_to and run.runner.name not in end.output
        if not report.closing and (is_anothers or (step.decides and end.status is Status.PASSED)):
            run.report = None
            return None
        return CommandResult(Observed.FAILED, CLOSING_LINES if report.closing else "failures in its output")
    if report.ran_nothing and step.piped_to and "Doc-tests" in end.output:
        run.report = RunnerReport(report.format, ok=True)  # cargo gets this far only if the tests before passed
    elif report.ran_nothing:
        return CommandResult(Observed.UNKNOWN, "no tests ran")
    if FORMATS[report.format].adds_up and _was_cut_short(step, end.output):
        return None
    return CommandResult(Observed.PASSED, CLOSING_LINES)


def _filters(step: SimpleCommand) -> list[list[str]]:
    found = []
    while step.piped_to is not None:
        step = step.piped_to
        found.append(step.words or [""])
    return found


def _printed_nothing(call: Invocation, output: str) -> bool:
    step = call.step
    if step.decides or (step.joiner != ";" and not (step.needs and step.needs.is_cd)):
        return False
    if step.writes or step.background or step.in_block or "timeout" in step.words:
        return False
    return all(words[0] in _KEEP_EVERY_LINE for words in _filters(step)) and bool(_NO_OUTPUT.fullmatch(output.strip()))


def _was_cut_short(step: SimpleCommand, output: str) -> bool:
    limits = [re.search(r"\d{1,9}|$", " ".join(words)) for words in _filters(step) if words[0] == "head"]
    return any(limit and output.count("\n") + 1 >= int(limit[0] or 10) for limit in limits)


def _stages(runs: list[CheckRun], end: LineEnd, heard: set[str]) -> list[CheckRun]:
    """`make test` may run the linter first, and `npm run check` the tests."""
    launcher = next((run for run in runs if run.runner.launches and not run.runner.ad_hoc), None)
    if launcher is None:
        return []
    stages = []
    for name, known in FORMATS.items():
        report = merge(read_reports(name, end.output)) if known.kind and name not in heard else None
        if known.kind and report and (report.closing or name == "tsc"):  # in a pipe, tsc prints no closing line
            stage = CheckRun(launcher.call, Runner(known.kind, name), report, is_stage=True)
            stage.shown = _shown(stage, end)
            stages.append(stage)
    return stages
