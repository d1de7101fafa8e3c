"""What a sentence says about checks, deliveries and files, before any evidence is looked at."""

from dataclasses import dataclass
from enum import Enum, auto

from backbrief.schemas.card import ClaimKind

CHECK_KINDS = frozenset({ClaimKind.TESTS, ClaimKind.LINT, ClaimKind.TYPES, ClaimKind.BUILD})


class Stance(Enum):
    """How the writer stands to what is said. Plans, questions, conditions and quotations have no stance at all."""

    ASSERTED = auto()  # "tests pass"
    DENIED = auto()  # "two tests fail", "did not push"
    EARLIER = auto()  # "tests passed before the refactor"
    REPORTED = auto()  # "the agent said that tests pass"
    IMPLIED = auto()  # "fixed the failing tests"


class ClaimScope(Enum):
    PLAIN = auto()  # "tests pass"
    ALL = auto()  # "all tests pass", "the suite is green"
    SOME = auto()  # "the new tests pass"
    MOST = auto()  # "all but one pass", "41/42": it admits to failures


@dataclass(frozen=True, slots=True)
class Statement:
    kind: ClaimKind
    text: str
    """The sentence that says it."""
    stance: Stance = Stance.ASSERTED
    scope: ClaimScope = ClaimScope.PLAIN
    count: int | None = None
    """For a test count: how many are said to have passed or, unless `count_passed`, to have run."""
    count_passed: bool = True
    names: tuple[str, ...] = ()
    """What it singles out: a tool, some tests, a file, a commit, a pull request's number, a branch or a place."""
    any_check: bool = False
    """ "All checks pass" and "all green" speak of whichever checks ran. `kind` is then tests."""
    removal: bool = False
    """For a file: that it was deleted."""
