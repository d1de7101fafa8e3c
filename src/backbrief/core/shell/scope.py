"""When two runs are the same check, and when one of them answers for the other."""

import re
from collections.abc import Hashable
from functools import lru_cache
from pathlib import PurePosixPath

from backbrief.schemas.evidence import Check, CheckKind, Observed

ALL_SUITES = "all"

# For each ecosystem: the words that its runners' names begin with, and the endings of its files.
_ECOSYSTEMS = {
    "python": ("pytest py unittest tox nox ruff flake8 pylint mypy pyright black manage ty", "py pyi pyx"),
    "node": (
        "npm pnpm yarn bun jest vitest mocha eslint biome oxlint tsc node playwright deno turbo nx",
        "js jsx mjs cjs ts tsx mts cts vue svelte",
    ),
    "go": ("go gotestsum golangci staticcheck", "go"),
    "rust": ("cargo rustc nextest", "rs"),
    "jvm": ("maven gradle sbt javac", "java kt kts scala"),
    "ruby": ("rspec rubocop rails minitest rake", "rb"),
    "dotnet": ("dotnet", "cs fs"),
    "php": ("phpunit pest phpstan artisan composer", "php"),
    "swift": ("swift xctest xcodebuild", "swift"),
}
_OF_RUNNER = {word: name for name, (runners, _) in _ECOSYSTEMS.items() for word in runners.split()}
_OF_ENDING = {f".{word}": name for name, (_, endings) in _ECOSYSTEMS.items() for word in endings.split()}
_COMPILED = frozenset({"go", "rust", "jvm", "dotnet", "swift"})
_QUALIFIER = re.compile(r"^(?:\w+[~=])?(?:[a-z]\w*\.)*(?=[A-Z*])")  # as in `Name~Cart` and `com.shop.CartTest`
_PICKS_A_PACKAGE = ("--lib", "--test ", "--package ", "-p ", "-pl ")
_ONLY_FAILED = frozenset({"--lf", "--last-failed"})


def identity(check: Check) -> Hashable:
    """Equal for runs of one check at one scope, whatever their other options and pipes."""
    return check.kind, check.runner, check.suite, PurePosixPath(check.folder or "").name, frozenset(_targets(check))


def is_whole(check: Check) -> bool:
    """Whether it ran the default suite, or more, with no path or filter."""
    return not check.targets and check.suite in (None, ALL_SUITES)


def covers(later: Check, earlier: Check) -> bool:
    """Whether `later` ran all that `earlier` did: the same check, at the same or a wider scope."""
    if not _is_same_check(later, earlier) or later.suite not in (earlier.suite, ALL_SUITES):
        return False
    (paths, filters), (earlier_paths, earlier_filters) = _scope(later), _scope(earlier)
    within = bool(earlier_paths) and all(any(_holds(path, each) for path in paths) for each in earlier_paths)
    return (not paths or within) and all(any(_admits(one, each) for each in earlier_filters) for one in filters)


def mends(later: Check, failure: Check) -> bool:
    """Whether `later` passed, and ran what had failed."""
    if later.status is not Observed.PASSED:
        return False
    if failure.kind in (CheckKind.BUILD, CheckKind.TYPES) and later.kind is not failure.kind:
        return compiles_first(later) and ecosystem(failure) in (None, ecosystem(later))
    if covers(later, failure):
        return True
    if not _is_same_check(later, failure) or later.kind is not CheckKind.TESTS:
        return False
    passed, total = later.passed or 0, (failure.passed or 0) + (failure.failed or 0)
    if _ONLY_FAILED.intersection(later.targets):
        return passed >= (failure.failed or 1)
    is_all_named = len(failure.failing) >= (failure.failed or 1)
    return (total > 1 and passed == total) or (
        is_all_named and all(_runs_test(later, each) for each in failure.failing)
    )


def compiles_first(check: Check) -> bool:
    """Whether its code had to build, and its types to check, before it could pass."""
    return ecosystem(check) in _COMPILED and check.tool != "formatter"


def ecosystem(check: Check) -> str | None:
    """Returns `python`, `node`, `go` or the like. None for a task whose output did not say what it ran."""
    return _runners_ecosystem(check.runner) or _runners_ecosystem(check.tool or "")


def ecosystem_of_path(path: str) -> str | None:
    return _OF_ENDING.get(PurePosixPath(path).suffix.lower())


@lru_cache(maxsize=256)
def _runners_ecosystem(name: str) -> str | None:
    return _OF_RUNNER.get(re.split(r"[ .-]", name)[0])


def _is_same_check(later: Check, earlier: Check) -> bool:
    if later.kind is not earlier.kind or later.ran_nothing or _is_elsewhere(later, earlier):
        return False
    if later.runner == earlier.runner:
        return True
    differ = ({later.tool, earlier.tool}, {ecosystem(later), ecosystem(earlier)})
    return not later.ad_hoc and later.tool != "formatter" and all(len(pair - {None}) < 2 for pair in differ)


def _is_elsewhere(later: Check, earlier: Check) -> bool:
    """As two packages of a monorepo are. A run with no `cd` may be anywhere, since some shells keep their folder."""
    if not (later.folder and earlier.folder):
        return False
    one, other = PurePosixPath(later.folder), PurePosixPath(earlier.folder)
    return one.name not in (other.name, "..") and not other.is_relative_to(one)


def _targets(check: Check) -> list[str]:
    return [
        re.sub(r"^(-[\w-]+)=", r"\1 ", target).removeprefix("./").removesuffix("...").rstrip("/")
        for target in check.targets
    ]


def _scope(check: Check) -> tuple[list[str], list[str]]:
    """Returns its paths, each of which adds tests, and its filters, each of which takes some away."""
    targets = _targets(check)
    return [each for each in targets if not each.startswith("-")], [each for each in targets if each.startswith("-")]


def _holds(path: str, inner: str) -> bool:
    return inner == path or inner.startswith(
        (f"{path}/", f"{path}::", f"{path}.", f"{path}:", f"{path} > ", f"{path} # ")
    )


def _admits(one: str, other: str) -> bool:
    """Whether the filter `one` lets through all that `other` does, as `-run 'A|B'` does for `-run A`."""
    (option, _, pattern), (other_option, _, other_pattern) = one.partition(" "), other.partition(" ")
    if one == other or option != other_option or not pattern or option in ("--deselect", "--ignore"):
        return one == other
    return all(_matches(pattern, name) for name in _alternatives(other_pattern))


def _alternatives(pattern: str) -> list[str]:
    return [name.strip("^$()") for name in re.split(r"[|,]| or ", pattern)]


def _matches(pattern: str, name: str) -> bool:
    """Whether a filter picks a name. Runners print a test's package, class and method otherwise than they take them."""
    parts = (re.split(r"[.*#]+", _QUALIFIER.sub("", each)) for each in _alternatives(pattern))
    return any(all(part in name for part in each) for each in parts)


def _runs_test(check: Check, name: str) -> bool:
    """Whether a narrow run is seen to include the test of this name."""
    paths, filters = _scope(check)
    if by_name := [each for each in filters if not each.startswith(_PICKS_A_PACKAGE)]:
        return all(" " in each and _matches(each.partition(" ")[2], name) for each in by_name)
    return any(_holds(path, name) for path in paths)
