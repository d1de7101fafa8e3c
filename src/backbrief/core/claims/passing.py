"""Finds what a sentence says of tests, lint, types and builds."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from backbrief.core.claims import subjects
from backbrief.core.claims.extent import PROBLEMS, Spotted, statements_of
from backbrief.core.claims.lexer import TOOL_NAMES, Lexemes, is_symbol, word_set
from backbrief.core.claims.stance import CLAUSE_BREAKS, PHRASE_BREAKS, stance_of
from backbrief.core.claims.statement import ClaimScope, Stance, Statement
from backbrief.core.claims.subjects import PREPOSITIONS, ClaimSubject
from backbrief.schemas.card import ClaimKind

_PASSES = word_set("pass passes passed passing succeed succeeds succeeded succeeding green")
_GOOD = word_set(
    "healthy quiet clean cleanly ok okay fine good happy successful successfully success clear works ✅ <ratio>"
)
_FAILS = word_set("fail fails failed failing red broken broke ❌")
# What may follow "pass" in the sense of a check. Anything else is its object: "tests pass a mock to the handler".
_AFTER_VERDICT = PHRASE_BREAKS | PREPOSITIONS | _GOOD | word_set(
    "now again too locally here there as after before except apart aside without when if once unless until since"
    " individually consistently reliably only both including unchanged every earlier previously initially yesterday"
    " first last prior or anymore yet either overall end-to-end everywhere due save other barring excluding <url>"
    " throughout left end overnight straight right 100% outright completely fully"
    " twice alone together today / ❌ which despite post-fix plus ~ is"
)  # fmt: skip
_SELF_CHECKS = dict.fromkeys(word_set("compiles compiled compile builds built rebuilt building"), ClaimKind.BUILD)
_SELF_CHECKS |= dict.fromkeys(word_set("typechecks typechecked"), ClaimKind.TYPES) | {"lints": ClaimKind.LINT}
_MENDED = word_set("fixed fixes resolved resolves repaired addressed cleared eliminated")
_RAN = word_set("ran reran re-ran running rerunning re-running run executed")
_RESUMES = word_set(", and ; it which they -- there") | {""}
_BUILDABLE = word_set("image it everything project code app crate package module library site workspace binary program")
_CUES = _PASSES.union(_GOOD, _FAILS, PROBLEMS, _SELF_CHECKS, _MENDED, ("ci", "tests", "specs"))


def check_statements(tokens: Lexemes, text: str, earlier: list[ClaimSubject]) -> Iterator[Statement]:
    """`earlier` holds the checks that the previous sentence named, for "Ran the tests. All pass."."""
    for at in tokens.places(_CUES):
        word = tokens.word(at)
        said = None
        if word in _PASSES or word in _GOOD or word in _FAILS:
            said = _verdict(tokens, at, earlier)
        elif word in PROBLEMS:
            said = _problems(tokens, at, earlier)
        elif word in _SELF_CHECKS:
            said = _self_check(tokens, at)
        elif word in _MENDED:
            said = _repair(tokens, at)
        elif word == "ci" and re.match(r"(?:is |was |now )*(?:green|pass)", tokens.phrase(at + 1, at + 4)):
            said = Spotted([ClaimSubject(ClaimKind.TESTS, at)], at, at + 1, implied=True)
        elif word in ("tests", "specs"):
            yield from _run_count(tokens, at, text)
        if said and said.about:
            yield from statements_of(tokens, said, text)


def _verdict(tokens: Lexemes, at: int, earlier: list[ClaimSubject]) -> Spotted | None:
    word, following = tokens.word(at), tokens.word(at + 1)
    start = subjects.link_start(tokens, at)
    links = tokens.words(start, at)
    if _is_other_sense(tokens, at, links):
        return None
    if word == "clean" and following == "under":
        return Spotted(subjects.subjects_after(tokens, at + 2), start, at + 1)
    if word in _FAILS or word in _PASSES or word == "✅":
        objects = _objects(tokens, at)
        if objects:
            opening = next((p for p in (at - 2, at - 1) if tokens.word(p) == "no" and word in _FAILS), at)
            return Spotted(objects, opening, at + 1, word not in _FAILS)
    if (
        following not in _AFTER_VERDICT
        and word not in ("✅", "❌")
        and tokens[at + 1].number is None
        and not is_symbol(following)
    ):
        return None
    about = subjects.subjects_before(tokens, at, far=word not in _GOOD) or _implicit(tokens, at, earlier)
    if word in ("good", "fine", "clear", "works") and not {":", "run", "ran", "runs", "all"} & set(links):
        # "The tests look good" is praise of their code.
        about = [
            each
            for each in about
            if each.names or each.kind in (ClaimKind.LINT, ClaimKind.BUILD) or tokens.word(start - 1) == "<command>"
        ]
    if word == "<ratio>":
        about = [each for each in about if each.kind is ClaimKind.TESTS and following in CLAUSE_BREAKS | {",", "✅"}]
    return Spotted(about, min([start, *(each.start for each in about)]), at + 1, word not in _FAILS)


def _is_other_sense(tokens: Lexemes, at: int, links: list[str]) -> bool:
    word, before, following = tokens.word(at), tokens.word(at - 1), tokens.word(at + 1)
    if word == "pass" and (before in ("lint", "build", "typecheck", "compile", "compilation", "typing", "test")):
        return bool({"a", "another", "one", "first", "second", "quick"} & set(tokens.words(at - 3, at - 1)))
    if word in _FAILS and tokens.phrase(at + 1, at + 3) == ": 0":
        return True
    if word in ("pass", "passes", "passed", "passing") and following in ("in", "on"):
        return tokens.word(at + 2) in ("a", "an", "<code>") and following == "in"
    if word == "passed" and following in ("as", "by", "via", "with", "from"):
        return bool({"is", "are", "was", "were", "be", "been"} & set(links))
    if word == "successfully":
        return not links or bool((_PASSES | _FAILS) & set(tokens.words(at + 1, at + 2)))
    if word == "✅":
        return following in _PASSES | _GOOD | _FAILS or (tokens[at + 1].number is not None and before in (":", ""))
    return following == "/" and tokens.word(at + 2) in _FAILS


def _objects(tokens: Lexemes, at: int) -> list[ClaimSubject]:
    """ "passes all tests", "42 passing tests", "✅ Lint"."""
    word, before = tokens.word(at), tokens.word(at - 1)
    labels = word in ("passed", "passing") and before in CLAUSE_BREAKS and tokens.word(at + 1) == ":"
    found = subjects.subjects_after(tokens, at + 1 + labels)
    marks_lead = tokens.word(0) in ("✅", "❌") and word in ("✅", "❌") and at + 1 < len(tokens)
    if not found or (tokens[at - 1].check and not marks_lead) or (word in ("pass", "fail") and before in PHRASE_BREAKS):
        return []
    if word in ("✅", "❌"):
        rest = set(tokens.words(at + 1, at + 14))
        spoken = subjects.LINKS | _PASSES | _FAILS | word_set("added skipped pending written updated")
        bare = found[0].start == at + 1 and not rest & (spoken - {"check", "checks", "✅", "❌", "|"} | PREPOSITIONS)
        return found if bare and (marks_lead or not subjects.subjects_before(tokens, at, far=False)) else []
    if word in ("passing", "failing", "green", "red", "broken", "failed") and tokens[at + 1].check:
        counted = tokens[at - 1].number
        if tokens.phrase(at - 2, at) in ("no more", "no remaining"):
            return [replace(found[0], count=0, names=[], scope=ClaimScope.PLAIN)]
        if re.search(r"\b(?:(?:have|got|back to|with) a|with)$", tokens.phrase(at - 3, at)) and word in _PASSES:
            return found
        if before == "no" or (counted is not None and tokens.word(at - 2) not in ("the", "fixed")):
            return [replace(found[0], count=counted, names=[], scope=ClaimScope.PLAIN)]
        return found if word == "passing" and before in ("is", "are", "now") else []
    passive = word == "passed" and before in ("is", "are", "was", "were")
    return [] if passive or word in ("green", "red", "broken") else found


def _implicit(tokens: Lexemes, at: int, earlier: list[ClaimSubject]) -> list[ClaimSubject]:
    """The subject of "42 passed", "all green" or "they pass"."""
    word, start = tokens.word(at), subjects.link_start(tokens, at)
    named = subjects.mentioned(tokens, at) or earlier
    links = [tokens[place] for place in range(start, at)]
    counted = any(token.number is not None or token.ratio for token in links)
    if word in _PASSES | _FAILS and tokens.word(start - 1) == "but" and tokens.word(start - 2) == "all":
        return [ClaimSubject(ClaimKind.TESTS, start - 2, ClaimScope.MOST)]
    if word in _PASSES | {"clean", "✅"} and (general := _in_general(tokens, start, at)):
        return [general]
    if word in _FAILS and tokens.word(start) == "nothing" and tokens.word(at + 1) == "in":
        return [replace(each, start=start) for each in subjects.subjects_after(tokens, at + 2)]
    if word in _PASSES | _FAILS and counted:
        tests = [replace(each, start=start, count=None) for each in named if each.kind is ClaimKind.TESTS]
        if tokens.word(start - 1) in PHRASE_BREAKS | word_set("other remaining the at have") or ":" in tokens.words(
            start, at
        ):
            return tests or ([ClaimSubject(ClaimKind.TESTS, start)] if word[:4] in ("pass", "fail") else [])
    if word in _FAILS and tokens.word(start - 1) in ("but", "yet"):  # "passed on main but fail here"
        return [replace(each, start=start, count=None) for each in subjects.mentioned(tokens, at)]
    continues = tokens.word(start - 1) in (",", "--", ";", "and", "(") and bool(subjects.mentioned(tokens, at))
    continues = continues and word in _PASSES | {"clean"} and not {"❌", "not"} & set(tokens.words(0, min(at, 12)))
    if word == "<ratio>" or not (subjects.is_pronoun_subject(tokens, at) or continues):
        return []
    if word in _GOOD and (word not in ("clean", "ok") or not subjects.mentioned(tokens, at)):
        return []
    if not named and word in _PASSES and {"everything", "all"} & set(tokens.words(start - 1, at)):
        return [ClaimSubject(ClaimKind.TESTS, start - 1, any_check=True)] if ":" not in tokens.words(start, at) else []
    return [replace(each, start=start - 1, count=each.count if continues else None) for each in named]


def _in_general(tokens: Lexemes, start: int, at: int) -> ClaimSubject | None:
    """The subject of "all checks pass"."""
    opening = tokens.skip(start - 1, word_set("the all local quality ci pre-commit"), -1) + 1
    if "checks" in tokens.words(start, at) and tokens.word(opening - 1) in PHRASE_BREAKS | {"that"}:
        return ClaimSubject(ClaimKind.TESTS, opening, any_check=True)
    return None


def _problems(tokens: Lexemes, at: int, earlier: list[ClaimSubject]) -> Spotted | None:
    """ "no lint errors", "mypy found 0 issues", "3 type errors remain"."""
    amount = next(
        (p for p in range(at - 1, at - 6, -1) if tokens.word(p) in ("no", "without") or tokens[p].number is not None),
        None,
    )
    if amount is None or (PHRASE_BREAKS - {"and", ","}) & set(between := tokens.words(amount + 1, at)):
        return None
    good = not tokens[amount].number
    kinds = [_kind_at(tokens, place) for place in range(amount + 1, at)]
    kinds += [ClaimKind.BUILD] * ("compiler" in between)
    about = [ClaimSubject(kind, amount, names=sorted(TOOL_NAMES.intersection(between))) for kind in kinds if kind]
    if not about and tokens.word(at + 1) in ("from", "in", "under", "with"):
        about = subjects.subjects_after(tokens, at + 2)
    if not about and set(between) <= word_set("new more any remaining further errors warnings or and"):
        opening = amount + (tokens.word(amount) == "no")
        about = subjects.subjects_before(tokens, opening, far=False)
        if not about and tokens.word(subjects.link_start(tokens, opening) - 1) in _RESUMES:
            about = subjects.mentioned(tokens, at) or (earlier if opening < 3 else [])
            ran = _RAN.intersection(tokens.words(at - 20, at)) or tokens.word(at) == "failures"
            about = [replace(each, start=opening) for each in about] if ran else []
        about = [each for each in about if each.kind is not ClaimKind.TESTS or tokens.word(at) != "warnings"]
    if not good and {"fixed", "resolved", "addressed", "cleared"} & set(tokens.words(at - 8, at + 4)):
        return None
    for each in about:
        each.scope = ClaimScope.MOST if {"new", "other", "additional"} & set(between) else each.scope
    return Spotted(about, min([amount, *(each.start for each in about)]), at + 1, good)


def _kind_at(tokens: Lexemes, at: int) -> ClaimKind | None:
    """Next to a word for problems, "type" names a check too."""
    return ClaimKind.TYPES if tokens.word(at) == "type" else tokens[at].check


def _self_check(tokens: Lexemes, at: int) -> Spotted | None:
    """ "it compiles", "builds cleanly", "built the site successfully"."""
    word, start = tokens.word(at), subjects.link_start(tokens, at)
    after = tokens.phrase(at + 1, at + 6)
    well = re.match(
        r"(?:(?:the|a) \S+ (?:\S+ )?)?"
        r"(?:successfully(?! \w+ed\b)|cleanly|fine|ok|(?:without|with no|with 0) (?:any )?(?:err|warn|iss))",
        after,
    )
    ends = tokens.word(at + 1) in PHRASE_BREAKS | word_set("again now locally without with on")
    ends = ends and tokens.word(at + 2) != "top"
    subject = tokens.word(start - 1) in _BUILDABLE | {"<path>"} or word in ("compiles", "typechecks")
    subject = subject or (tokens.word(start - 1) in ("and", ",") and tokens.word(start - 2) in _SELF_CHECKS)
    finite = word.endswith("s") or word == "compiled" or (word == "compile" and "not" in tokens.words(start, at))
    finite = finite or (word == "typechecked" and "been" in tokens.words(at - 6, at))
    subject = subject or word == "typechecked"
    if well or (finite and ends and subject) or (tokens.word(at - 1) == "successfully" and word.endswith(("t", "d"))):
        return Spotted([ClaimSubject(_SELF_CHECKS[word], start)], start, at + 1)
    return None


def _repair(tokens: Lexemes, at: int) -> Spotted | None:
    """ "Fixed the failing tests" lets the reader assume that they pass. "Fixed all of them" says so."""
    start = subjects.link_start(tokens, at)
    passive = tokens.word(start - 1) in PROBLEMS | {"tests"} and {"are", "were", "been"} & set(tokens.words(start, at))
    places = range(start - 1, start - 8, -1) if passive else range(at + 1, at + 8)
    mended = list(takewhile(lambda p: tokens.word(p) not in PHRASE_BREAKS | PREPOSITIONS - {"of"}, places))
    words = {tokens.word(place) for place in mended}
    whole = bool({"all", "every"} & (words | set(tokens.words(start, at))))
    partly = any(word.isdecimal() or word in ("a", "one", "some", "most", "<ratio>") for word in words)
    if not (_FAILS | PROBLEMS) & words or (partly and not whole):
        return None
    sure = whole and not re.search(r"^(?:in|but|except|i|that|related)\b", tokens.word(max(at, *mended) + 1))
    kinds = dict.fromkeys(_kind_at(tokens, place) for place in sorted(mended, reverse=True))
    opening = min(at, *mended)
    about = [ClaimSubject(kind, opening, ClaimScope.ALL if whole else ClaimScope.PLAIN) for kind in kinds if kind]
    return Spotted(about, opening, at + 1, implied=not sure)


def _run_count(tokens: Lexemes, at: int, text: str) -> Iterator[Statement]:
    """ "ran 42 tests", "42 tests were run"."""
    subject = subjects.subject_at(tokens, at)
    led = (
        tokens.word(subject.start - 1) in ("ran", "executed", "reran", "re-ran")
        or tokens.word(subject.start) == "executed"
    )
    followed = re.match(r"(?:ran|run|executed|(?:were|have been) (?:run|executed))\b", tokens.phrase(at + 1, at + 4))
    if subject.count is not None and (led or followed):
        stance = stance_of(tokens, subject.start - led, at + 1, past=True)
        if stance and stance is not Stance.DENIED:
            yield Statement(ClaimKind.TEST_COUNT, text, stance, subject.scope, subject.count, count_passed=False)
