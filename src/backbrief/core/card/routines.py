"""Finds the checks that a session, or a project, usually runs."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from backbrief.core.card import wording
from backbrief.core.shell.scope import covers, mends
from backbrief.schemas.evidence import Check, CheckKind, Observed
from backbrief.schemas.verification import Routine

_MOST_ROUTINES = 12
_MOST_TRIED = 48


def routine_of(check: Check, cwd: str | None) -> Routine:
    """Its folder is taken from the project's root, so that it is the same in every clone and worktree."""
    folder = posixpath.normpath(posixpath.join(cwd or "/", check.folder or ""))
    root = f"{posixpath.normpath(cwd or '/').rstrip('/')}/"
    return Routine(
        kind=check.kind,
        runner=check.runner,
        command=wording.shortened(wording.plain_command(check.command, cwd), wording.COMMAND_CHARS),
        targets=check.targets,
        folder=folder.removeprefix(root) or None if folder.startswith(root) else None,
        suite=check.suite,
        tool=check.tool,
        ad_hoc=check.ad_hoc,
    )


def routines_of(checks: Sequence[Check], cwd: str | None) -> list[Routine]:
    """Returns the distinct checks among these runs, without the parts of a suite that was also run whole."""
    ran = (check for check in checks if not check.ran_nothing and check.status is not Observed.REFUSED)
    latest = {(each.runner, each.targets, each.folder, each.suite): each for each in ran}
    widest_first = sorted(latest.values(), key=lambda check: len(check.targets))
    kept: list[Routine] = []
    for routine in (routine_of(check, cwd) for check in widest_first[:_MOST_TRIED]):
        if not (routine.targets and any(stands_for(wider, routine) for wider in kept)):
            kept.append(routine)
    return kept[:_MOST_ROUTINES]


def usual_among(samples: Iterable[Sequence[Routine]]) -> list[Routine]:
    """Returns the checks that most of the samples, each a turn's or a session's, ran or outdid.

    For tests, only the samples that ran some count. Each check goes by its most common spelling. The order of the
    samples does not matter.
    """
    ran = [sample for sample in samples if sample]
    tested = sum(any(routine.kind is CheckKind.TESTS for routine in sample) for sample in ran)
    uses = Counter(routine for sample in ran for routine in sample)
    usual: list[Routine] = []
    ranked = sorted(uses, key=lambda each: (bool(each.targets), -uses[each], each.command, repr(each)))
    for routine in ranked[:_MOST_TRIED]:
        if any(stands_for(chosen, routine) for chosen in usual):
            continue
        # A narrow run mostly says what was being worked on. It is usual only if it is itself run again and again.
        alike = ([each for each in sample if each.targets or not routine.targets] for sample in ran)
        count = sum(any(stands_for(each, routine) for each in sample) for sample in alike)
        could_have = tested if routine.kind is CheckKind.TESTS else len(ran)
        # A further suite is often run only for work that touches it, so it takes more than a bare majority.
        is_common = 3 * count >= 2 * could_have if routine.suite else 2 * count > could_have
        if is_common and (count > 1 or not routine.targets):
            usual.append(routine)
    return usual


@lru_cache(maxsize=4_096)
def stands_for(routine: Routine, other: Routine) -> bool:
    """Whether a pass of `routine` shows all that a pass of `other` would."""
    return (covers if routine.kind is other.kind else mends)(as_check(routine), as_check(other))


def as_check(routine: Routine) -> Check:
    """Returns a run of it that passed, for the rules that compare runs."""
    return Check(
        kind=routine.kind,
        runner=routine.runner,
        command=routine.command,
        targets=routine.targets,
        folder=routine.folder,
        suite=routine.suite,
        tool=routine.tool,
        ad_hoc=routine.ad_hoc,
        status=Observed.PASSED,
        basis="",
    )
