"""Once a verdict on a check is spotted: whether it is asserted, of how much of the check, and with what count."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from backbrief.core.claims import subjects
from backbrief.core.claims.lexer import Lexemes, word_set
from backbrief.core.claims.stance import MODALS, NEGATIONS, stance_of, without_asides
from backbrief.core.claims.statement import ClaimScope, Stance, Statement
from backbrief.core.claims.subjects import ClaimSubject
from backbrief.schemas.card import ClaimKind

PROBLEMS = word_set(
    "error errors failure failures issue issues problems warnings violations complaints findings offenses diagnostics"
    " regressions"
)
_PAST = word_set("passed succeeded failed broke ran was were had did went came reported found showed built compiled")
_EXCEPTION = re.compile(
    r"^(?:\w+ ){0,2}(?:[,(] |-- )?(?:except|apart from|aside from|other than|save for|barring|excluding"
    r"|but (?:for|one|not)|with (?:the|one|\d+) (?:exception|(?:\S+ )?fail))"
)
_LEADING_EXCEPTION = re.compile(r"\b(?:except|apart from|aside from|other than|barring|besides)\b[^,;]*,$")
_IN_PART = re.compile(
    r"^(?:\w+ )?(?:when|only|individually|alone|in isolation|for|(?:on|in) (?:\S+ ){0,2}(?:<path>|files))"
)


@dataclass(slots=True)
class Spotted:
    """The words from `start` to just before `end` say that some checks went well or, unless `good`, badly."""

    about: list[ClaimSubject]
    start: int
    end: int
    good: bool = True
    implied: bool = False


def statements_of(tokens: Lexemes, said: Spotted, text: str) -> Iterator[Statement]:
    stance = _stance(tokens, said)
    if stance is None:
        return
    after = tokens.phrase(said.end, said.end + 8)
    links = tokens.words(subjects.link_start(tokens, said.end - 1), said.end)
    count, short = _count(tokens, said)
    excepts = _EXCEPTION.match(after) or _LEADING_EXCEPTION.search(tokens.phrase(said.start - 12, said.start))
    for subject in reversed(said.about):
        scope = subject.scope
        if (
            (short and subject.kind is ClaimKind.TESTS)
            or excepts
            or re.match(r"only |[;,] \d+ (?:remain|to go|left)", after)
            or "mostly" in links
            or tokens.word(subject.start - 1) in ("other", "remaining", "rest")
        ):
            scope = ClaimScope.MOST
        elif scope is not ClaimScope.MOST and _IN_PART.match(after):
            scope = ClaimScope.SOME
        elif scope is ClaimScope.PLAIN and "all" in links:
            scope = ClaimScope.ALL
        yield Statement(subject.kind, text, stance, scope, names=tuple(subject.names), any_check=subject.any_check)
        number = subject.count if count is None else count
        if (
            subject.kind is ClaimKind.TESTS
            and said.good
            and number
            and not subject.any_check
            and stance is not Stance.DENIED
        ):
            # In "12 tests pass, except one" the number may be of either.
            exact = not excepts
            yield Statement(ClaimKind.TEST_COUNT, text, stance, scope, number, exact, tuple(subject.names))


def _stance(tokens: Lexemes, said: Spotted) -> Stance | None:
    words = tokens.words(said.start, said.end)
    outside_asides = without_asides(" ".join(words)).split()
    if (MODALS | {"seem", "seems", "appear", "appears"}).intersection(outside_asides) and not re.search(
        r"(?:continues?|used|back) to|ran to|^got ",
        tokens.phrase(said.start - (tokens.word(said.start - 1) == "got"), said.end),
    ):
        return None
    past = bool(_PAST.intersection(words)) or said.implied
    stance = stance_of(tokens, said.start, said.end, past=past)
    absence = words[-1] in PROBLEMS
    negated = bool(NEGATIONS.intersection(outside_asides) - ({"no", "without"} if absence else set()))
    negated = negated or (not absence and (tokens.word(said.end - 2) == "0" or said.about[0].count == 0))
    negated = negated or "❌" in words[:-1]
    if stance is Stance.DENIED:
        if tokens.word(said.start - 1) not in NEGATIONS:
            return None
        stance, negated = Stance.ASSERTED, True
    if stance is None:
        return None
    if said.good == negated:
        return Stance.DENIED if stance is Stance.ASSERTED else None
    if not said.good and re.search(r"\b(?:0|not)\b", " ".join(words)) and "tests" not in words:
        return None
    if stance is Stance.ASSERTED and re.search(
        r"\b(?:(?:was|were) (?:all )?passing|had (?:all )?(?:been|passed))", " ".join(words)
    ):
        return Stance.EARLIER
    return Stance.IMPLIED if said.implied and stance is Stance.ASSERTED else stance


def _count(tokens: Lexemes, said: Spotted) -> tuple[int | None, bool]:
    """The number in "all 42 pass" or "pass (42/42)", and whether it falls short of a total."""
    last = said.end - 1
    if tokens.word(last) in PROBLEMS or not said.good:
        return None, False
    start = subjects.link_start(tokens, last)
    places = [at for at in range(last, start - 1, -1) if ")" not in tokens.words(at, last) or tokens[at].ratio]
    following = said.end + (tokens.word(said.end) in ("(", ":", "--", ","))
    if tokens[following].ratio or re.match(
        r"\d+ (?:\)|(?:passed|tests|total|specs) [,)])", tokens.phrase(following, following + 3)
    ):
        places.append(following)
    for at in places:
        if ratio := tokens[at].ratio:
            return ratio[0], ratio[0] < ratio[1]
        if tokens[at].number is not None and tokens.phrase(at - 2, at) != "all but":
            return tokens[at].number, False
    return None, False
