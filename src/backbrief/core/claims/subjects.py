"""Which checks a word of success or failure is about, and how much of each."""

import re
from dataclasses import dataclass, field

from backbrief.core.claims.lexer import REACH, TOOL_NAMES, Lexemes, word_set
from backbrief.core.claims.stance import CLAUSE_BREAKS, MODALS, NEGATIONS
from backbrief.core.claims.statement import ClaimScope
from backbrief.schemas.card import ClaimKind

PREPOSITIONS = word_set("in for on under of across from with against at via using inside within covering by")
_VERBS = word_set(
    "is are was were be been has have had do does did remain remains remained stay stays stayed continue continues"
    " keep keeps come comes came go goes went turn turns turned look looks run runs ran rerun reran re-run re-ran"
    " report reports reported show shows showed find finds found return returns returned give gives gave produce"
    " produces produced exit exits exited finish finishes finished complete completes completed execute executed"
    " used end ends ended seem seems appear appears got get gets"
)
_ADVERBS = word_set(
    "all both each now still also again back fully completely currently already finally consistently indeed too"
    " locally successfully reliably actually then just previously initially originally earlier 100% longer yet up"
    " entirely totally perfectly mostly"
)
_JOINTS = word_set(": -- → = | ✅ ❌ status result results check checks step job output total with <ratio>")
LINKS = _VERBS | _ADVERBS | _JOINTS | MODALS | NEGATIONS
_WHOLE = word_set("all every full entire whole complete suite suites")
_NEUTRAL = word_set("the our my your its their a an both test tests unit existing automated project repo local final")
_NEUTRAL |= word_set("is production prod strict static release code source")
_STOPS = CLAUSE_BREAKS | _VERBS | _JOINTS | PREPOSITIONS | MODALS | NEGATIONS
_STOPS |= word_set(", and or that which so then now also still i we it they if when once after while made make as plus")
_STOPS |= word_set(
    "whether unless until assuming provided before since where sure ensure ensures ensuring verify confirm confirms get"
    " getting making makes keep keeping hope hopefully think believe expect assume probably presumably maybe perhaps"
    " said says say claim claims claimed know want over through verified confirmed checked added wrote pass passes"
    " passed passing fixed earlier initially originally yesterday you reportedly supposedly"
)
_TEST_NAME = re.compile(r"(?:^|/)test_\w|_test\.|\.(?:test|spec)\.|^Test[A-Z]")
_ALL_BUT = re.compile(r"\b(?:all (?:but|except)(?: (?:a )?\w+ of)?|nearly|almost|majority of|bulk of|half(?: of)?)$")
_DETERMINERS = word_set("the a an all every both our my your its their those these")
_PRONOUNS = word_set("they it everything all both these those them each which rest others ones packages crates")
_NEW_CLAUSE = word_set("that which who where when and or i we you it they , : to") | CLAUSE_BREAKS


@dataclass(slots=True)
class ClaimSubject:
    kind: ClaimKind
    start: int
    scope: ClaimScope = ClaimScope.PLAIN
    count: int | None = None
    names: list[str] = field(default_factory=list)
    any_check: bool = False


def subjects_before(tokens: Lexemes, at: int, *, far: bool) -> list[ClaimSubject]:
    """Those joined to the word at `at` by linking words or, with `far`, also by a phrase like "in the parser"."""
    head = link_start(tokens, at) - 1
    if tokens[head].check:
        outer = _over_phrase(tokens, head) if tokens[head].word == "<command>" else None
        return _coordinated(tokens, head if outer is None else outer)
    outer = _over_phrase(tokens, head)
    if outer is None and far and _TEST_NAME.search(tokens[head].raw) and tokens.word(head) != "<quote>":
        return [ClaimSubject(ClaimKind.TESTS, head, ClaimScope.SOME, names=[tokens[head].raw])]
    if outer is None or not (far or tokens[outer].word in TOOL_NAMES | {"<command>", "lint", "build"}):
        return []
    found = _coordinated(tokens, outer)
    narrowing = [tokens[place] for place in range(outer + 2, head + 1)]
    if tokens.word(outer + 1) in ("in", "for", "under", "covering", "i", "we", "you", "that", "added") and not any(
        token.word in _WHOLE or token.word in ("project", "repo", "repository", "ci", "total") for token in narrowing
    ):
        found[0].scope = ClaimScope.SOME
        found[0].names += [token.raw for token in narrowing if token.word not in _NEUTRAL]
    return found


def link_start(tokens: Lexemes, at: int) -> int:
    """Where the linking words before `at` begin. Numbers and asides in brackets are among them."""
    start = at
    while at - start < REACH:
        word = tokens.word(start - 1)
        if word == ")" and "(" in (aside := tokens.words(start - 16, start)):
            start -= aside[::-1].index("(") + 1
        elif word in LINKS or tokens[start - 1].number is not None or (word == "(" and start >= at - 2):
            start -= 1
        elif word == "and" and tokens.word(start - 2) in _VERBS | {"added", "updated", "written", "fixed"}:
            start -= 2
        else:
            break
    return start


def subjects_after(tokens: Lexemes, at: int) -> list[ClaimSubject]:
    """The objects in "passes all tests and lint"."""
    found: list[ClaimSubject] = []
    start = at
    for place in range(at, at + 12):
        word = tokens.word(place)
        if tokens[place].check and tokens[place + 1].check is not tokens[place].check:
            if tokens.word(place + 1) not in _STOPS | {"anymore", "checks", "cleanly", "locally", "successfully"}:
                break
            found.append(subject_at(tokens, place))
            start = place + 1
        elif word in ("and", ",") and found and place - start < 2:
            start = place + 1
        elif (word in _STOPS and word != "<ratio>") or place - start > 3:
            break
    return found


def is_pronoun_subject(tokens: Lexemes, at: int) -> bool:
    """Whether the word at `at` follows "they", "all 12", "everything" or "and" and has no subject of its own."""
    start = link_start(tokens, at)
    if tokens.word(start - 1) in _PRONOUNS:
        return True
    bare = tokens.word(start - 1) in CLAUSE_BREAKS | {",", "and", "so"}
    linked = tokens.words(start, at)
    return (bare and bool(_PRONOUNS.intersection(linked))) or tokens.word(start - 1) == "of"


def mentioned(tokens: Lexemes, end: int) -> list[ClaimSubject]:
    """The checks named before `end`, which a pronoun may stand for."""
    places = [at for at in range(max(end - REACH, 0), end) if tokens[at].check and not tokens[at + 1].check]
    found = {tokens[at].check: subject_at(tokens, at) for at in places if _is_head(tokens, at)}
    for subject in found.values():
        if {"added", "wrote", "created"}.intersection(tokens.words(subject.start - 1, subject.start + 1)):
            subject.scope = ClaimScope.SOME
    return list(found.values())


def subject_at(tokens: Lexemes, head: int) -> ClaimSubject:
    """Reads the words that qualify a check, as in "all 12 new parser tests"."""
    kind = tokens[head].check
    assert kind is not None
    start = head
    while head - start < 6 and (tokens.word(start) not in _DETERMINERS or tokens.word(start - 1) in ("all", "of")):
        before = tokens.word(start - 1)
        if before in _STOPS and before not in ("<ratio>", "of", "complete"):
            break
        if (before == "of" and tokens.word(start - 2) not in ("all", "most", "some", "rest", "none")) or (
            tokens[start - 1].check not in (None, kind)
        ):
            break
        start -= 1
    subject = ClaimSubject(kind, start)
    for at in range(start, head + 1):
        _qualify(subject, tokens, at)
    if subject.names and not TOOL_NAMES.issuperset(subject.names) and subject.scope is not ClaimScope.MOST:
        subject.scope = ClaimScope.SOME
    if most := _ALL_BUT.search(tokens.phrase(start - 5, start)):
        subject.scope, subject.start, subject.count, subject.names = (
            ClaimScope.MOST,
            start - len(most[0].split()),
            None,
            [],
        )
    return subject


def _qualify(subject: ClaimSubject, tokens: Lexemes, at: int) -> None:
    token = tokens[at]
    if token.word in ("most", "some", "other", "remaining", "rest", "many", "several", "nearly", "almost", "only"):
        subject.scope = ClaimScope.MOST
    elif token.word in _WHOLE:
        subject.scope = ClaimScope.ALL if subject.scope is ClaimScope.PLAIN else subject.scope
    elif token.number is not None:
        subject.count = token.number
    elif token.ratio:
        subject.count = token.ratio[0]
        subject.scope = ClaimScope.MOST if token.ratio[0] < token.ratio[1] else subject.scope
    elif token.word in TOOL_NAMES or token.word == "<command>":
        subject.names += [token.word] * (token.word in TOOL_NAMES)
        if token.check is ClaimKind.TESTS:
            subject.names += [part for part in token.raw.split()[1:] if re.match(r"[\w.]*/\w[\w/.:]*$|\w+\.\w", part)]
    elif token.word not in _NEUTRAL and token.word != "of" and (token.word == "e2e" or not token.check):
        subject.names.append(token.raw)


def _is_head(tokens: Lexemes, at: int) -> bool:
    """Not "test" in "test data", nor "types" in "added two types"."""
    return tokens.word(at) not in ("test", "types", "build", "spec") or (
        tokens.word(at + 1) in _STOPS and tokens.word(at) != "types"
    )


def _over_phrase(tokens: Lexemes, last: int) -> int | None:
    """The check that a phrase ending at `last` hangs from: "tests" in "tests for the parser" or "tests I added"."""
    for at in range(last, last - 8, -1):
        word = tokens.word(at)
        if tokens[at - 1].check and (
            word in PREPOSITIONS
            or (at == last and word in ("<path>", "<code>", "added"))
            or (word in ("i", "we", "you") and at >= last - 2)
            or (word in ("that", "which") and "fail" in tokens.word(last))
        ):
            return at - 1
        if word in _NEW_CLAUSE - {"i", "we"} or (word in _VERBS and at != last and "fail" not in tokens.word(last)):
            break
    return None


def _coordinated(tokens: Lexemes, head: int) -> list[ClaimSubject]:
    found = [subject_at(tokens, head)]
    joined = False
    while len(found) < 6:
        at = found[-1].start - 1
        if tokens[at].check and tokens[at].check is not found[-1].kind:  # "lint/tests"
            found.append(subject_at(tokens, at))
            continue
        before = tokens.skip(at, word_set("and , or nor plus /"), -1)
        joined = joined or bool({"and", "/", "or", "plus"}.intersection(tokens.words(before, at + 1)))
        joined = joined or tokens.word(head + 1) in ("all", ":")
        if before == at or not joined:
            break
        before = link_start(tokens, before + 1) - 1 if tokens.word(before) in (")", "check", "checks") else before
        if not tokens[before].check or _is_object(tokens, subject_at(tokens, before).start):
            break
        found.append(subject_at(tokens, before))
    return found


def _is_object(tokens: Lexemes, start: int) -> bool:
    """In "I skipped the tests and lint passes", the tests belong to the verb before them."""
    return any(
        word in PREPOSITIONS
        or word in ("run", "wrote", "not")
        or re.fullmatch(r"(?!verif|confirm|check)\w{3,}ed", word)
        for word in tokens.words(start - 1, start + (tokens.word(start + 1) != "tests"))
    )
