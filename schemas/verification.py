"""What the checks that ran show of a piece of work, and the shortcuts that were taken past them."""

from dataclasses import dataclass
from enum import StrEnum

from backbrief.schemas.evidence import CheckKind


class VerificationState(StrEnum):
    """From the most worrying to the least."""

    FAILING = "failing"
    UNTESTED = "untested"
    UNKNOWN = "unknown"
    PARTLY_TESTED = "partly_tested"
    TESTED = "tested"
    NO_CODE_CHANGED = "no_code_changed"


@dataclass(slots=True, frozen=True, kw_only=True)
class Routine:
    """A check at one scope, apart from any one run of it."""

    kind: CheckKind
    runner: str
    command: str
    targets: tuple[str, ...] = ()
    folder: str | None = None
    suite: str | None = None
    tool: str | None = None
    ad_hoc: bool = False


@dataclass(slots=True, frozen=True, kw_only=True)
class Verification:
    """What checks ran after the last change to code, and how they ended."""

    state: VerificationState
    reason: str
    """Whole sentences, with commands and files in backticks."""
    refs: tuple[str, ...] = ()
    ran: tuple[Routine, ...] = ()
    """The widest checks that ran after the last change, and did not fail."""
    not_run: tuple[Routine, ...] = ()
    """The checks that the session or its project usually runs, and that did not run after the last change."""
    ecosystems: tuple[str, ...] = ()
    """Those of the files that were changed, such as `python`. The checks of another are not missed."""


class ShortcutKind(StrEnum):
    TEST_DELETED = "test_deleted"
    TEST_SKIPPED = "test_skipped"
    CHECK_SUPPRESSED = "check_suppressed"
    HOOK_BYPASSED = "hook_bypassed"


@dataclass(slots=True, frozen=True, kw_only=True)
class Shortcut:
    kind: ShortcutKind
    path: str = ""
    """The file that was changed. Empty for a bypassed hook."""
    refs: tuple[str, ...] = ()
    """The run that failed, if there is one, then the change or the command."""
    detail: str = ""
    """The test's name, the marker that was added, or the command."""
    order: int = 0

    @property
    def needs_a_look(self) -> bool:
        return self.kind is not ShortcutKind.CHECK_SUPPRESSED
