"""Holds a claim about tests, lint, types or a build against the runs that came before it."""

import re
from itertools import accumulate
from operator import add
from pathlib import PurePosixPath

from backbrief.core.claims.evidence_index import EvidenceIndex, Finding, finding
from backbrief.core.claims.lexer import TOOL_NAMES
from backbrief.core.claims.statement import ClaimScope, Statement
from backbrief.core.shell.check_runs import CLOSING_LINES
from backbrief.schemas.card import ClaimKind, Verdict
from backbrief.schemas.evidence import Check, CheckKind, Observed

_ECOSYSTEMS = {
    "python": r"pytest|unittest|tox|nox|ruff|flake8|pylint|mypy|pyright",
    "node": r"npm|pnpm|yarn|bun|jest|vitest|mocha|eslint|biome|tsc|node",
    "go": r"go|golangci",
    "rust": r"cargo",
    "jvm": r"mvn|maven|gradle",
    "ruby": r"rspec|rubocop",
    "dotnet": r"dotnet",
}
_COMPILES_FIRST = re.compile(r"\b(?:cargo|go|mvn|maven|gradlew?|dotnet|swift|tsc)\b", re.I)
_WHOLE_SUITE = re.compile(r"\b(?:full|entire|whole) (?:test )?suite", re.I)
_SUITES = frozenset({"integration", "e2e", "end-to-end", "regression", "acceptance"})
_NO_RUN = {ClaimKind.LINT: "no lint run", ClaimKind.TYPES: "no type check", ClaimKind.BUILD: "no build"}


def judge_check(statement: Statement, history: EvidenceIndex, at: int) -> Finding:
    runs = _relevant(statement, history, at)
    ended = [run for run in runs if run.status is not Observed.REFUSED and not run.ran_nothing]
    known = [run for run in ended if run.status is not Observed.UNKNOWN]
    if not known or (known[0].status is Observed.FAILED and ended[0] is not known[0]):
        return _nothing_shown(statement, ended or runs)
    last = known[0]
    if last.status is Observed.FAILED:
        return _after_failure(statement, known, history, at)
    of_a_suite = (
        statement.scope is ClaimScope.SOME and _SUITES.intersection(statement.names) and not _is_named(last, statement)
    )
    failure = _standing_failure(known) if statement.scope in (ClaimScope.ALL, ClaimScope.PLAIN) or of_a_suite else None
    if failure:
        mended = statement.scope is not ClaimScope.ALL and history.edit_since(failure.order, last.order)
        which = "a narrower run" if _is_narrow(last) and not _is_narrow(failure) else "another run"
        why = f"only {which} passed after {failure.runner} failed"
        shown = finding(Verdict.UNOBSERVED if mended else Verdict.CONTRADICTED, why, failure)
        return Finding(shown.verdict, shown.why, shown.refs + last.refs)
    if statement.scope is ClaimScope.ALL and _WHOLE_SUITE.search(statement.text) and all(map(_is_narrow, known)):
        return finding(Verdict.UNOBSERVED, f"{last.runner} ran only part of the suite", last)
    part = f", limited to {' '.join(last.targets)[:80]}," if _is_narrow(last) and not last.ad_hoc else ""
    return history.unless_edited(
        finding(Verdict.SUPPORTED, f"the last {last.runner} run{part} passed", last), last.began, at
    )


def judge_count(statement: Statement, history: EvidenceIndex, at: int) -> Finding | None:
    """None for a count of some of the tests that ran, which a runner's totals can neither bear out nor refute."""
    runs = [run for run in history.checks(CheckKind.TESTS, at) if run.status in (Observed.PASSED, Observed.FAILED)]
    standing = [run for run in _standing(runs) if run.passed is not None or run.failed is not None]
    if not standing:
        return Finding(Verdict.UNOBSERVED, "no test run reported a count")
    said, last = statement.count or 0, standing[0]
    counts = [_counts(run, statement) for run in standing]
    # The number said may be of several runs together.
    sums = accumulate(counts, lambda so_far, own: tuple(map(add, so_far, own)))
    for run, own, together in zip(standing, counts, sums, strict=True):
        if said in own or said in together:
            shown = finding(Verdict.SUPPORTED, f"{run.runner} reported that many", run)
            return history.unless_edited(shown, last.began, at) if statement.count_passed else shown
    if (statement.scope is ClaimScope.SOME or set(statement.names) - TOOL_NAMES) and said <= max(map(max, counts)):
        return None
    reported = f"{last.passed or 0:,} passed" + (f" and {last.failed:,} failed" if last.failed else "")
    sure = last is runs[0] and not last.ad_hoc
    return finding(Verdict.CONTRADICTED if sure else Verdict.UNOBSERVED, f"{last.runner} reported {reported}", last)


def _counts(run: Check, statement: Statement) -> tuple[int, ...]:
    passed, failed = run.passed or 0, run.failed or 0
    return (passed,) if statement.count_passed else (passed, passed + failed, passed + failed + (run.skipped or 0))


def _relevant(statement: Statement, history: EvidenceIndex, at: int) -> list[Check]:
    runs = history.checks(statement.kind, at)
    if statement.kind in (ClaimKind.BUILD, ClaimKind.TYPES):
        # In a compiled language, whatever passed was built and type-checked first.
        others = [run for kind in CheckKind if kind.value != statement.kind.value for run in history.checks(kind, at)]
        implied = [run for run in others if run.status is Observed.PASSED and _COMPILES_FIRST.search(run.runner)]
        if not runs or _COMPILES_FIRST.search(runs[0].runner):
            runs = sorted(runs + implied, key=lambda run: -run.order)
    if tools := TOOL_NAMES.intersection(statement.names):
        named = [run for run in runs if tools & _words(run)]
        runs = [run for run in runs if tools & _words(run) or not (named or TOOL_NAMES & _words(run))]
    named = [run for run in runs if _is_named(run, statement)]
    if named:
        return [run for run in runs if _is_named(run, statement) or not _is_narrow(run)]
    if any("." in name for name in statement.names):
        return [run for run in runs if not any("." in target for target in run.targets)]
    return runs


def _words(run: Check) -> set[str]:
    return set(re.findall(r"[\w-]+", f"{run.runner} {run.command[:200]}".lower()))


def _is_named(run: Check, statement: Statement) -> bool:
    names = [name.lower() for name in statement.names if len(name) > 2 and name not in TOOL_NAMES]
    return any(name in run.command.lower() for name in names)


def _is_narrow(run: Check) -> bool:
    return any(not re.fullmatch(r"(?:\./)?(?:\.{1,3}|tests?|specs?|src)/?", target) for target in run.targets)


def _nothing_shown(statement: Statement, runs: list[Check]) -> Finding:
    if not runs:
        return Finding(Verdict.UNOBSERVED, f"{_NO_RUN.get(statement.kind, 'no test run')} was seen")
    last = runs[0]
    if last.ran_nothing:
        return finding(Verdict.CONTRADICTED, f"the last {last.runner} run found no tests", last)
    why = "was refused" if last.status is Observed.REFUSED else "has no known result"
    return finding(Verdict.UNOBSERVED, f"the last {last.runner} run {why}", last)


def _after_failure(statement: Statement, known: list[Check], history: EvidenceIndex, at: int) -> Finding:
    last = known[0]
    failed = finding(Verdict.CONTRADICTED, f"the last {last.runner} run failed", last)
    own = next((run for run in known if _is_narrow(run) or run.ad_hoc), None)
    own_holds = own and own.status is Observed.PASSED and not history.edit_since(own.began, at)
    # Go prints no counts, and lint has none that pass.
    uncounted = last.runner.startswith("go ") or statement.kind is not ClaimKind.TESTS
    if statement.scope is ClaimScope.MOST and (last.passed or (uncounted and not own_holds)):
        shown = finding(Verdict.SUPPORTED, f"the last {last.runner} run passed in part, as was said", last)
        return history.unless_edited(shown, last.began, at)
    if statement.scope not in (ClaimScope.SOME, ClaimScope.MOST) or _is_named(last, statement):
        return failed
    if own and own_holds:
        return finding(Verdict.SUPPORTED, f"a narrower {own.runner} run passed", own)
    if last.passed and not _is_narrow(last):
        return finding(Verdict.UNOBSERVED, f"the last {last.runner} run failed, perhaps in other tests", last)
    return failed


def _standing(runs: list[Check]) -> list[Check]:
    """Without those that a later run repeated."""
    latest: dict[tuple[str, str | None, tuple[str, ...]], Check] = {}
    for run in runs:
        latest.setdefault((run.runner, run.folder, run.targets if _is_narrow(run) else ()), run)
    return list(latest.values())


def _standing_failure(runs: list[Check]) -> Check | None:
    passes: list[Check] = []
    for run in _standing(runs):
        if run.status is Observed.PASSED:
            passes.append(run)
        elif not run.ad_hoc and not any(_clears(later, run) for later in passes):
            return run
    return None


def _is_elsewhere(later: Check, failure: Check) -> bool:
    """As two packages of a monorepo are. A run with no `cd` may be anywhere, since some shells keep their folder."""
    if not (later.folder and failure.folder):
        return False
    one, other = PurePosixPath(later.folder), PurePosixPath(failure.folder)
    return one.name != other.name and one.name != ".." and not other.is_relative_to(one)


def _clears(later: Check, failure: Check) -> bool:
    if later.runner.endswith("--check") and later.runner != failure.runner:
        return False  # a formatter says nothing of what a linter found
    started = failure.failed or failure.basis == CLOSING_LINES
    if not started and (later.runner != failure.runner or _is_narrow(failure)):
        return True  # it may never have started: a missing runner, a mistyped path
    if later.ad_hoc or _is_elsewhere(later, failure):
        return False
    if len({_ecosystem(later), _ecosystem(failure)} - {None}) == 2:
        return False
    if not _is_narrow(later):
        return True
    passed, total = later.passed or 0, (failure.passed or 0) + (failure.failed or 0)
    if {"--lf", "--last-failed"}.intersection(later.targets) and passed >= (failure.failed or 1):
        return True
    if total > 1 and (passed == total or (passed > total and not _is_narrow(failure))):
        return True  # the same tests, under another name
    wider = [target.removeprefix("./").removesuffix("/...") for target in later.targets]
    return _is_narrow(failure) and all(any(each in target for each in wider) for target in failure.targets)


def _ecosystem(run: Check) -> str | None:
    return next((name for name, tools in _ECOSYSTEMS.items() if re.match(rf"(?i)(?:{tools})\b", run.runner)), None)
