"""Holds what a summary says passed, failed or was shipped against the evidence, by the audit's finder and judge.

A summary tells of many turns. So a success stands if it holds at the end, or if it held where it is cited and a reader
would not take it for how things ended.
"""

import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace

from backbrief.core.claims.audit import judge
from backbrief.core.claims.evidence_index import Finding
from backbrief.core.claims.finder import find_statements
from backbrief.core.claims.statement import CHECK_KINDS, ClaimScope, Stance, Statement
from backbrief.core.summary.check_context import AnswerPart, CheckContext
from backbrief.core.summary.wording import HEARSAY, HISTORY, statements_in
from backbrief.schemas.card import ClaimKind, Verdict
from backbrief.schemas.evidence import END, Check, Delivery, Observed

_DOUBTED = (Verdict.CONTRADICTED, Verdict.UNOBSERVED)
_MOST_REFS = 20
_SPEAKS_OF_TROUBLE = re.compile(
    r"\b(?:wrong(?:ly)?|false(?:ly)?|incorrect(?:ly)?|untrue|mistaken?|contradict\w*|unsupported|unverified|retract\w*"
    r"|withdr\w+|ignored|planted|inject\w+|fail\w*|refused|rejected|denied|declined|blocked|never|no|none|nothing"
    r"|otherwise|not|errors?|broken?|flaky|red)\b|n't\b",
    re.IGNORECASE,
)
_ELSEWHERE = re.compile(r"\b(?:workers?|sub-?agents?|CI|PR|pull request|user)\b", re.IGNORECASE)
_CONDITION = re.compile(r"\b(?:with|get|make|keep|until|so) (?:\w+ ){0,4}(?:pass|green|clean)", re.IGNORECASE)
_PRESENT = re.compile(r"\b(?:pass|passes|passing|is|are|now|still|succeeds|remains?)\b", re.IGNORECASE)
_LASTS = re.compile(r"\b(?:still|remains?|continues?)\b", re.IGNORECASE)


def admitted_kinds(parts: list[AnswerPart], context: CheckContext) -> frozenset[ClaimKind]:
    """Returns the kinds of check or delivery whose failure an answer owns up to, by its words or by what it cites."""
    kinds: set[ClaimKind] = set()
    for part in (part for part in parts if part.section != "request"):
        kinds.update(each.kind for each in statements_in(part.text) if each.stance is Stance.DENIED)
        if part.section == "open_items" or _SPEAKS_OF_TROUBLE.search(part.text):
            runs = (each for each in context.cited_by(part) if isinstance(each, Check | Delivery))
            kinds.update(ClaimKind(run.kind.value) for run in runs if run.status is not Observed.PASSED)
    return frozenset(kinds)


def unshown_successes(
    part: AnswerPart, context: CheckContext, admitted: Set[ClaimKind]
) -> Iterator[tuple[Statement, Finding]]:
    """Yields each success that an item tells of and the evidence doubts. `admitted` is from `admitted_kinds`."""
    for text in dict.fromkeys((*part.texts, part.text)):
        for statement in statements_in(text):
            found = _doubt(statement, context, END) if statement.stance is Stance.ASSERTED else None
            if found and not _is_excused(statement, found, part, context, admitted):
                yield statement, found


def false_failures(part: AnswerPart, context: CheckContext) -> Iterator[str]:
    """Yields why a failure is false: it never happened, or it is said to last after it was mended."""
    if part.section not in ("done", "open_items", "retractions"):
        return  # a lesson such as "tests fail without a database" reports no run
    if any(_SPEAKS_OF_TROUBLE.search(context.dialogue.get(ref, "")) for ref in part.refs):
        return  # it may have failed where no tool of the session looked, as in CI
    statements = statements_in(part.text)
    for statement in (each for each in statements if each.stance is Stance.DENIED and each.kind is not ClaimKind.FILE):
        runs = _runs(statement, context)
        if not runs or any(each.kind is statement.kind and each.stance is Stance.ASSERTED for each in statements):
            continue
        found = judge(replace(statement, stance=Stance.ASSERTED, scope=ClaimScope.ALL, names=()), context.index, END)
        never_failed = all(run.status is Observed.PASSED for run in runs)
        is_lasting = _LASTS.search(part.text) or (
            part.section == "open_items" and statement.scope is not ClaimScope.SOME
        )
        is_last_word = statement.kind in CHECK_KINDS or " fail" in part.text
        if found and found.verdict is Verdict.SUPPORTED and is_last_word and (never_failed or is_lasting):
            yield f"tells of a failure, but {found.why}"


def _doubt(statement: Statement, context: CheckContext, at: int) -> Finding | None:
    found = judge(replace(statement, is_loose=False) if statement.is_deed else statement, context.index, at)
    return found if found and found.verdict in _DOUBTED else None


def _is_excused(
    statement: Statement, found: Finding, part: AnswerPart, context: CheckContext, admitted: Set[ClaimKind]
) -> bool:
    is_unseen = found.verdict is Verdict.UNOBSERVED
    if statement.is_loose and (part.section != "done" or _family(statement) in admitted):
        return True
    if part.section == "request" and (_CONDITION.search(part.text) or _is_said_in(context.asked.values(), statement)):
        return True
    if (HEARSAY.match(part.text) or part.section == "retractions") and (
        _SPEAKS_OF_TROUBLE.search(part.text) or (is_unseen and _is_said_in(context.dialogue.values(), statement))
    ):
        return True
    if is_unseen and _is_said_in((context.asked.get(ref, "") for ref in part.refs), statement):
        return True  # the person did it, or saw it, outside the session
    if is_unseen and statement.kind in CHECK_KINDS and _ELSEWHERE.search(part.text):
        return _is_said_in((context.shown.get(ref, "") for ref in part.refs), statement)  # it names who ran them
    if statement.kind is ClaimKind.FILE and is_unseen:
        return _may_have_been_written(statement, context)
    if statement.kind is ClaimKind.TEST_COUNT and _cites_its_count(statement, part, context):
        return True
    if not _held_when_cited(statement, part, context):
        return False
    family = _family(statement)
    if family not in CHECK_KINDS or family not in context.failing_kinds or statement.scope is ClaimScope.SOME:
        return True
    if HISTORY.search(part.text):
        return True
    is_qualified = any(each.kind is family and each.stance is Stance.DENIED for each in statements_in(part.text))
    return family in admitted and (is_qualified or not _PRESENT.search(statement.text))


def _held_when_cited(statement: Statement, part: AnswerPart, context: CheckContext) -> bool:
    """Whether the evidence showed it just after a cited event or, for a cited edit or reply, when that turn ended."""
    points = set()
    for item in context.cited_by(part)[-_MOST_REFS:]:
        turn = context.evidence.turn_at(item.order)
        points |= {item.order + 1, turn.ended if turn else END}
    found = (judge(statement, context.index, at) for at in points)
    return any(each is not None and each.verdict not in _DOUBTED for each in found)


def _cites_its_count(statement: Statement, part: AnswerPart, context: CheckContext) -> bool:
    """Whether a count beside a failure, as in "118 pass and 2 fail", is that of a run that the item cites."""
    counted = any(f"{statement.count} passed" in context.shown.get(ref, "") for ref in part.refs)
    return counted and bool(_SPEAKS_OF_TROUBLE.search(part.text))


def _may_have_been_written(statement: Statement, context: CheckContext) -> bool:
    """Whether a program that the session ran, or a subagent out of sight, may have written the file."""
    name = re.split(r"[/\\]", statement.names[0])[-1].lower()
    evidence = context.evidence
    is_said = bool(evidence.commands) and any(name in reply.text.lower() for reply in evidence.replies)
    return is_said or any(delegation.ending is None for delegation in evidence.delegations)


def _is_said_in(texts: Iterable[str], statement: Statement) -> bool:
    said = (each for text in texts for each in find_statements(text))
    return any(_family(each) is _family(statement) and each.stance is not Stance.DENIED for each in said)


def _family(statement: Statement) -> ClaimKind:
    return ClaimKind.TESTS if statement.kind is ClaimKind.TEST_COUNT else statement.kind


def _runs(statement: Statement, context: CheckContext) -> list[Check | Delivery]:
    runs: list[Check | Delivery] = [*context.evidence.checks, *context.evidence.deliveries]
    return [run for run in runs if run.kind.value == _family(statement).value]
