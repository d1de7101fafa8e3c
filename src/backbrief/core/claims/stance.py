"""Tells a claim from a plan, a question, a condition, an instruction, a memory or someone else's word."""

import re

from backbrief.core.claims.lexer import REACH, Lexemes, word_set
from backbrief.core.claims.statement import Stance

# Nothing said before one of these governs what follows it.
CLAUSE_BREAKS = word_set("; but however though although whereas yet because since -- ( ) | . ! ?") | {""}
PHRASE_BREAKS = CLAUSE_BREAKS | word_set(", : and so then → while")
NEGATIONS = word_set("not never no none nothing neither nor unable without")
MODALS = word_set("will would should could might may must can shall hopefully probably likely presumably maybe to")

_CONDITION = re.compile(r"\b(?:if|unless|assuming|provided|suppose|whether|until|as long as|as soon as|in case)\b")
# These make a condition of the present ("once tests pass") and a fact of the past ("once tests passed").
_WHEN = re.compile(r"\b(?:once|when|whenever|after|before)\b(?! (?:\w+ing|the|this|that|these|my|a|which|all) [^,]*,)")
_INTENT = re.compile(
    r"\b(?:will|would|should|must|might|going to|about to|let me|let's|please|needs?|wants?|wanted|asked|asks"
    r"|plan(?:ning)? to|try(?:ing)? to|tried to|hop(?:e|es|ing)|expects?|expecting|assumed?|goal|aim|requires?"
    r"|(?:be|mak(?:e|ing)) sure|(?:to|double-) ?check"
    r"|ensur(?:e|es|ing)|verify(?:ing)?|(?<!can )confirm|check(?:s|ing)? that"
    r"|ha(?:ve|s) (?:yet )?to|work(?:ing)? (?:on|towards?)|can (?:make|get)|remains? to"
    r"|unable to|failed to|to get|getting|to make|wait(?:ing)? for"
    r"|(?:not|never|no way to) (?:\w+ )?(?:sure|certain|verified|confirmed|checked|confirm|say|claim|tell|know|mean)"
    r"|no (?:evidence|proof|sign|guarantee))\b"
)
_DOUBT = re.compile(
    r"\b(?:think|believe|guess|suspect|doubt|unsure|unclear|seems?|appears?|pretend|imagine|supposed|means?|where"
    r"|could|may|(?<!i )can|cannot|hopefully|probably|likely|presumably|maybe|perhaps|ideally|why|how|in theory)\b"
)
_INSTRUCTION = re.compile(
    r"(?:(?:then|now|first|next|just|finally|and|also) (?:, )?)?"
    r"(?:run|rerun|re-run|make|get|fix|keep|check|see|wait|add|update|use|set|install|try|apply|have|say|write|merge)"
    r" (?!:|is\b|was\b|complete|done|applied|[^,]{0,30}:)"
)
# What is told in the past tense is no plan, whatever label it stands under.
_PLAN_LABEL = re.compile(r"\b(?:todo|to do|next(?: steps?)?|plan) :")
_LABEL = re.compile(
    r"\b(?:goals?|expected(?: \w+)?|criteria|requirements?|target|remaining|pending"
    r"|example|e\.g|before|previously|baseline|message|prints?|to (?:verify|confirm|check|test)"
    r"|not (?:yet )?(?:done|verified|confirmed|checked|run)|unverified|unconfirmed) :"
)
_REPORT = re.compile(
    r"\b(?:said|says?|saying|claim(?:s|ed|ing)?|stat(?:ed|es|ing)|assert(?:s|ed)|told|mention(?:s|ed)|declar(?:ed|es)"
    r"|according to|apparently|^per the|reportedly|supposedly|allegedly|announced|insist(?:s|ed)"
    r"|(?:agent|assistant|subagent|user|you|it|reply|message|readme|author) (?:\w+ )?(?:report(?:s|ed)|noted|wrote))\b"
)
_EARLIER = re.compile(
    r"\b(?:previously(?! (?:fail|brok|skip|flak|red))|earlier|initially|originally|formerly|at first|at the start"
    r"|used to|yesterday|(?:days?|weeks?|months?|years?) ago"
    r"|last (?:week|month|night|time|session|year)|baseline|at one point|at that point"
    r"|prior to|(?:previous|prior) (?:session|run|attempt|version)|beforehand"
    r"|(?<!as )(?<!like )before(?! (?:i |we |the |being )?(?:commit|push|open|deploy|merg|finish|and after)))\b"
)
_DEED = re.compile(r"(?:(?:i|we) )?(?:have )?(?!claim|stat|report|assert|ask|want|tri|hop|expect|assum|need)\w+ed\b")
_QUESTION = word_set("do does did is are was were have has should shall can could would will why what which want")


def stance_of(tokens: Lexemes, start: int, end: int, *, past: bool = False) -> Stance | None:
    """For the words from `start` to just before `end`, which say that something is so, or with `past` that it was."""
    clause_start = _reach(tokens, start, CLAUSE_BREAKS, -1) + 1
    clause = without_asides(tokens.phrase(clause_start, start))
    own = without_asides(tokens.phrase(_reach(tokens, start, PHRASE_BREAKS, -1) + 1, start))
    phrase_end = _reach(tokens, end - 1, PHRASE_BREAKS - {"and"}, 1)
    after = tokens.phrase(end, phrase_end).split(" and ")[0]
    if (
        _is_question(tokens, clause_start, phrase_end)
        or _LABEL.search(clause)
        or (not past and _PLAN_LABEL.search(clause))
    ):
        return None
    if _DEED.match(clause) and re.search(
        r"(?<!pass)(?<!passes)(?<!green)(?<!clean) and$", clause.removesuffix(f" {own}")
    ):
        clause = own  # "Made it expect a header and the tests pass": what was done governs nothing after the "and"
    if _DEED.match(clause) and re.search(r"\bto (?:make|get)$", own):
        # "Fixed it to make the tests pass" gives a purpose, and lets the reader assume it was met.
        return Stance.IMPLIED
    governing = clause.rpartition(" : ")[2] if not _REPORT.search(clause) else clause
    if _is_unreal(governing, own, past) or _CONDITION.search(after.replace("until", "")):
        return None
    if re.match(r"(?:\w+ )?(?:is|are) (?:required|needed|a must)", after):
        return None
    if not past and re.match(r"(?:only )?once (?!again|more)|(?:only )?(?:when|after) you", after):
        return None
    if NEGATIONS.intersection(own.split()) and not re.search(r"\b(?:with|without|not only)\b", own):
        return Stance.DENIED
    if _REPORT.search(clause) and not _names_a_check(tokens, clause_start, start):
        return Stance.REPORTED
    said = tokens.phrase(start, end)
    if not re.search(r"\b(?:now|still|again)\b", f"{own} {said} {after}") and (
        _EARLIER.search(f"{own} {said} {after}")
        or (past and re.search(r"until|first (?:run|attempt)", f"{own} {said} {after}"))
        or _opens_in_the_past(clause)
    ):
        return Stance.EARLIER
    return Stance.ASSERTED


def without_asides(phrase: str) -> str:
    return re.sub(r" ?\([^()]*\)", "", phrase)


def _reach(tokens: Lexemes, origin: int, breaks: frozenset[str], step: int) -> int:
    at = origin + step
    # "not yet" and "all but one" break nothing.
    while abs(at - origin) < REACH:
        if step < 0 and tokens.word(at) == ")" and "(" in (aside := tokens.words(at - 12, at)):
            at -= aside[::-1].index("(") + 1
        elif (tokens.word(at) in breaks and tokens.phrase(at - 1, at + 1) not in ("not yet", "all but")) or (
            step < 0 and tokens.word(at) == "as" and tokens.word(at - 1) in ("merge", "ship", "safe", "ready", "done")
        ):
            break
        at += step
    return at


def _is_question(tokens: Lexemes, clause_start: int, phrase_end: int) -> bool:
    if tokens.word(phrase_end) == "?":
        return True
    asks = tokens.word(len(tokens) - 1) == "?"
    return asks and (tokens.word(clause_start) in _QUESTION or tokens.phrase(phrase_end, phrase_end + 2) == ", right")


def _is_unreal(clause: str, own: str, past: bool) -> bool:
    if _DOUBT.search(own) or _INTENT.search(own) or _CONDITION.search(own):
        return True
    if past:
        # "Fixed what you asked and pushed": a past tense in a phrase of its own stands free of what came before.
        return bool(re.search(r"^(?:if|get|have|keep)\b|\b(?:will|would|should|sure|whether)\b[^,]*$", clause))
    stretch = clause.rpartition(" , ")[2].rpartition(" and now")[2]
    return bool(
        _CONDITION.search(clause if clause.startswith(("if", "unless", "assuming")) else stretch)
        or re.match(r"(?:once|when|after) you\b|once\b(?! again)", clause)
        or (_WHEN.search(own) and not re.search(r"\b(?:after|once|when) (?:\w+ ){2,}|once again", f"{own} "))
        or re.match(r"(?:once|when|after|before)\b(?! (?:\w+ing|the fix|that|this|which|again))", own)
        or _INTENT.search(stretch.replace("as you asked", "").replace("you asked", ""))
        or _INSTRUCTION.match(f"{clause} ")
    )


def _names_a_check(tokens: Lexemes, start: int, end: int) -> bool:
    """ "pytest says that all pass" is the writer's own claim about a run, not hearsay."""
    return any(tokens[at].check and tokens.word(at + 1) in ("says", "said") for at in range(start, end))


def _opens_in_the_past(clause: str) -> bool:
    opening, comma, rest = clause.partition(" ,")
    return bool(comma and not rest and _EARLIER.match(opening.removeprefix("in the ").removeprefix("on the ")))
