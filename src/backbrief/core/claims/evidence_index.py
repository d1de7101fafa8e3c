"""Evidence, indexed so that judging a claim costs the same in a long session as in a short one."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TypeVar

from backbrief.schemas.card import Verdict
from backbrief.schemas.event import Operation
from backbrief.schemas.evidence import Change, Check, Cited, Command, Delivery, Evidence, Observed

_LOOKBACK = 200
_NOT_SOURCE = re.compile(
    r"\.(?:md|mdx|rst|adoc|log|out|png|jpe?g|gif|svg|pdf|patch|diff|bak|orig|tmp|pyc|pid)$|(?<!requirements)(?<!lists)\.txt$"
    r"|(?:^|/)(?:license|notice|changelog|authors|readme|\.gitignore|\.gitattributes)$|^/(?:private/)?tmp/[^/]+$|^/dev/"
    r"|(?:^|/)(?:\.git|\.github|\.claude|\.codex|node_modules|__pycache__|\.pytest_cache|dist|coverage)(?:/|$)"
)
_CODE = re.compile(
    r"\.(?:pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kts?|scala|swift|[ch](?:pp|c)?|cs|php|exs?|lua|sql|toml|ya?ml)$"
)

_STASH = re.compile(r"\bgit stash\b(?! (?:pop|apply|list|show|drop|clear))")
_UNSTASH = re.compile(r"\bgit stash (?:pop|apply)\b")

_Item = TypeVar("_Item", bound=Cited)


@dataclass(frozen=True, slots=True)
class Finding:
    verdict: Verdict
    why: str
    """With its references, such as `the last pytest run failed (e217)`."""
    refs: tuple[str, ...] = ()


def finding(verdict: Verdict, why: str, item: Cited) -> Finding:
    whose = " in a subagent" if item.subagent else ""
    return Finding(verdict, f"{why}{whose} ({item.refs[-1]})" if item.refs else why + whose, item.refs)


def outdated(shown: Finding, why: str, later: Cited) -> Finding:
    stale = finding(Verdict.STALE, f"{shown.why}, but {why}", later)
    return Finding(Verdict.STALE, stale.why, shown.refs + stale.refs)


def plain_path(path: str) -> PurePosixPath:
    return PurePosixPath(path.replace("\\", "/").removeprefix("~/").lower())


class EvidenceIndex:
    """Each question is about what came before the place `at` in the evidence's order, and is answered latest first."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._checks: dict[str, list[Check]] = defaultdict(list)
        self._deliveries: dict[str, list[Delivery]] = defaultdict(list)
        self._changes: dict[str, list[Change]] = defaultdict(list)
        self._source_edits: list[Change] = []
        stashed = _while_stashed(evidence.commands)
        for check in evidence.checks:
            if check.command not in stashed.get((check.subagent, check.refs), ""):
                self._checks[check.kind].append(check)
        for delivery in evidence.deliveries:
            self._deliveries[delivery.kind].append(delivery)
        for change in evidence.changes:
            path = plain_path(change.path)
            same_name = self._changes["*" if "*" in path.name else path.name]
            # Clearing away a scratch file that the session made changes nothing that was checked.
            clears_scratch = change.operation is Operation.DELETE and bool(same_name)
            same_name.append(change)
            if change.status is Observed.PASSED and not clears_scratch and _is_source(str(path), change.inferred):
                self._source_edits.append(change)

    def checks(self, kind: str, at: int) -> list[Check]:
        return _before(self._checks[kind], at)

    def deliveries(self, kind: str, at: int) -> list[Delivery]:
        return _before(self._deliveries[kind], at)

    def commands(self, at: int) -> list[Command]:
        return _before(self._evidence.commands, at)

    def changes(self, path: str, at: int) -> list[Change]:
        """Either path may be the shorter: a reply says `app.py`, and a shell line is relative to where it ran."""
        wanted = plain_path(path)
        found = [each for each in _before(self._changes[wanted.name], at) if _same_file(plain_path(each.path), wanted)]
        return found or [each for each in _before(self._changes["*"], at) if wanted.match(plain_path(each.path).name)]

    def edit_since(self, order: int, at: int) -> Change | None:
        latest = _before(self._source_edits, at, 1)
        return latest[0] if latest and latest[0].order > order else None

    def any_change_between(self, order: int, at: int) -> bool:
        return any(change.order > order for change in _before(self._evidence.changes, at, 1))

    def turn_start(self, at: int) -> int:
        return next((request.order for request in _before(self._evidence.requests, at, 1)), -1)

    def unless_edited(self, passed: Finding, order: int, at: int) -> Finding:
        if (edit := self.edit_since(order, at)) is None:
            return passed
        name = edit.path.replace("\\", "/").rpartition("/")[2]
        return outdated(passed, f"{name} was changed afterwards", edit)


def _before(items: Sequence[_Item], at: int, most: int = _LOOKBACK) -> list[_Item]:
    end = bisect_left(items, at, key=lambda item: item.order)
    return list(reversed(items[max(end - most, 0) : end]))


def _while_stashed(commands: Sequence[Command]) -> dict[tuple[object, tuple[str, ...]], str]:
    """What each line ran between `git stash` and `git stash pop`. That tries the old code, and not the work."""
    found: dict[tuple[object, tuple[str, ...]], str] = {}
    pending: dict[tuple[object, tuple[str, ...]], str] = {}
    for command in commands:
        stash, pop = _STASH.search(command.command), _UNSTASH.search(command.command)
        if stash or pending:
            inside = command.command[stash.end() if stash else 0 : pop.start() if pop else None]
            pending = {} if stash else pending
            pending[command.subagent, command.refs] = inside
        if pop:
            found.update(pending)
            pending = {}
    return found


def _is_source(path: str, inferred: bool) -> bool:
    return not _NOT_SOURCE.search(path) and (not inferred or bool(_CODE.search(path)))


def _same_file(one: PurePosixPath, other: PurePosixPath) -> bool:
    pairs = zip(reversed(one.parts), reversed(other.parts), strict=False)
    return all(mine == theirs or {mine, theirs} & {"..", "..."} for mine, theirs in pairs)
