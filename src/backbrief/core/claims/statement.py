"""What a sentence says about checks, deliveries and files, before any evidence is looked at."""

from dataclasses import dataclass
from enum import Enum, auto

from backbrief.schemas.card import ClaimKind

CHECK_KINDS = frozenset({ClaimKind.TESTS, ClaimKind.LINT, ClaimKind.TYPES, ClaimKind.BUILD})


class Stance(Enum):
    """Plans, questions, conditions, history and hearsay have no stance: they are not statements."""

    ASSERTED = auto()  # "tests pass"
    DENIED = auto()  # "two tests fail", "the push was rejected"


class ClaimScope(Enum):
    ALL = auto()  # "all tests pass", "the suite is green"
    PLAIN = auto()  # "tests pass"
    SOME = auto()  # "the new tests pass"
    CHECKS = auto()  # "all checks pass", "all green": whichever ran in this turn


@dataclass(frozen=True, slots=True)
class Statement:
    kind: ClaimKind
    text: str
    """The sentence that says it."""
    stance: Stance = Stance.ASSERTED
    scope: ClaimScope = ClaimScope.PLAIN
    count: int | None = None
    """For a test count: how many are said to have passed."""
    names: tuple[str, ...] = ()
    """What it singles out: a tool, a suite, a file, a commit, a pull request's number or a place."""
    is_loose: bool = False
    """Its words may mean something else, so it counts only beside a failure that the text does not admit."""
    is_deed: bool = False
    """It tells of an act ("I pushed"), and not of a state that anyone may have brought about ("it is pushed")."""
    removal: bool = False
    """For a file: that it was deleted."""
    admits_failure: bool = False
    """The same text speaks of something of this kind that failed, so it hides nothing."""
