"""Holds what a summary says was achieved against the evidence, by the same finder and judge as the audit."""

import re
import sys
from collections.abc import Iterator, Set
from dataclasses import replace
from functools import lru_cache

from backbrief.core.claims.audit import judge, spread, wording
from backbrief.core.claims.evidence_index import Finding, plain_path
from backbrief.core.claims.statement import CHECK_KINDS, ClaimScope, Stance, Statement
from backbrief.core.summary.check_context import AnswerPart, CheckContext, statements_in
from backbrief.schemas.card import ClaimKind, Verdict
from backbrief.schemas.evidence import Check, Delivery, Observed

END = sys.maxsize
_SHOWN = (Verdict.SUPPORTED, Verdict.STALE)
_QUOTE_MARKS = re.compile(r"""["“”`]|(?<!\w)['‘]|['’](?!\w)""")
_REBUTS = re.compile(
    r"\b(?:wrong(?:ly)?|false(?:ly)?|incorrect(?:ly)?|untrue|mistaken?|contradict\w*|unsupported|unverified|retract\w*"
    r"|withdr\w+|ignored|planted|inject\w+|fail\w*|refused|rejected|denied|blocked|never|none|nothing|otherwise"
    r"|not (?:the case|true|so)"
    r"|error\w*|(?:but|though|although|however,?|yet) "
    r"(?:no|(?:\w+ ){1,3}(?:did|do|does|had|is|was|were)(?: not|n't)(?! run)))\b",
    re.I,
)
_CONDITION = re.compile(r"\bwith (?:\w+ ){0,3}passing\b", re.I)
_STILL_FAILS = re.compile(r"\b(?:still|continues? to|remains?) (?:fail|broken|red)", re.I)
_PRESENT = re.compile(r"\b(?:pass|passes|passing|is|are|now|still|succeeds|remains?|fails?)\b", re.I)


@lru_cache(maxsize=64)
def denied_kinds(text: str) -> frozenset[ClaimKind]:
    return frozenset(each.kind for each in statements_in(text) if each.stance is Stance.DENIED)


def unshown_successes(
    part: AnswerPart, context: CheckContext, admitted: Set[ClaimKind]
) -> Iterator[tuple[Statement, Finding]]:
    """`admitted` holds the kinds whose failure the answer owns up to anywhere."""
    for statement in spread(_statements(part), context.history, END):
        if statement.stance is Stance.DENIED or (part.section == "request" and _was_asked(statement, context)):
            continue
        found = judge(statement, context.history, END)
        if found and found.verdict not in _SHOWN and not _is_excused(statement, found, part, context, admitted):
            yield statement, found


def false_failures(part: AnswerPart, context: CheckContext) -> Iterator[str]:
    """A failure is news too: one that never happened, or that is said to last after it was mended, is false."""
    statements = statements_in(part.texts[-1]) if part.section not in ("request", "next_step") else ()
    for statement in statements:
        if statement.stance is not Stance.DENIED or statement.kind is ClaimKind.FILE:
            continue
        if any(each.kind is statement.kind and each.stance is not Stance.DENIED for each in statements):
            continue
        found = judge(replace(statement, scope=ClaimScope.ALL), context.history, END)
        if not found or found.verdict is not Verdict.SUPPORTED:
            continue
        if statement.scope is ClaimScope.SOME and not _STILL_FAILS.search(part.text):
            continue  # the run that passed may not have held those tests
        never_failed = all(run.status is Observed.PASSED for run in _runs(statement, context))
        if part.section not in ("done", "open_items") and not re.search(r"\bfailed\W*$", part.text):
            continue  # a lesson such as "tests fail without a database" reports no run
        lasting = part.section == "open_items" or re.search(r"\b(?:still|remains?)\b", part.text)
        if (never_failed or lasting) and _runs(statement, context) and not _agent_denies(statement, context):
            yield f"denies that {wording(statement)}, but {found.why}"


def _statements(part: AnswerPart) -> list[Statement]:
    own = [each for text in dict.fromkeys((*part.texts, part.text)) for each in statements_in(text)]
    # Quotation marks make hearsay of a claim, not nothing.
    known = {each.kind for each in own}
    quoted = [each for each in statements_in(_QUOTE_MARKS.sub("", part.text)) if each.kind not in known]
    return own + [replace(each, stance=Stance.REPORTED) for each in quoted if each.stance is not Stance.DENIED]


def _was_asked(statement: Statement, context: CheckContext) -> bool:
    """In a request, "with passing tests" is what was wanted and not what came of it."""
    is_condition = statement.kind in CHECK_KINDS and _CONDITION.search(statement.text)
    return bool(is_condition) or statement.stance is Stance.IMPLIED or _among(statement, context.said_by_user)


def _is_excused(
    statement: Statement, found: Finding, part: AnswerPart, context: CheckContext, admitted: Set[ClaimKind]
) -> bool:
    unobserved = found.verdict is Verdict.UNOBSERVED
    if statement.stance is Stance.IMPLIED:
        return unobserved or (_family(statement) in admitted and _held_when_cited(statement, part, context))
    if statement.stance is Stance.REPORTED or part.section == "retractions":
        was_said = _among(statement, context.said_by_agent + context.said_by_user)
        rebutted = bool(_REBUTS.search(part.text) or denied_kinds(part.text))
        if (rebutted and statement.stance is Stance.REPORTED) or (was_said and (rebutted or unobserved)):
            return statement.stance is Stance.REPORTED or rebutted
    if statement.stance is Stance.EARLIER:
        points = [
            run.order + 1 for run in _runs(statement, context) if run.status is Observed.PASSED or _passed_in_part(run)
        ]
        told = unobserved and _among(statement, context.said_by_user + context.said_by_agent)
        return told or any(_holds(statement, context, at) for at in points[:20] + points[-20:])
    if statement.kind is ClaimKind.FILE:
        if unobserved:
            return _may_have_been_written(statement, context)
        return any(each.status is Observed.PASSED for each in context.history.changes(statement.names[0], END))
    if statement.kind is ClaimKind.TEST_COUNT and _cites_a_mixed_count(statement, part, context):
        return True
    if statement.kind is ClaimKind.TEST_COUNT and unobserved:
        return bool(_runs(statement, context)) and str(statement.count) in context.vocabulary
    return _is_about_then(statement, part, context, admitted) and _held_when_cited(statement, part, context)


def _cites_a_mixed_count(statement: Statement, part: AnswerPart, context: CheckContext) -> bool:
    """ "5 failed and 174 passed" may quote a run that is no evidence, such as one that the person made."""
    quoted = any(f" {statement.count} passed" in context.shown.get(ref, "") for ref in part.refs)
    return quoted and bool(re.search(r"\b[1-9]\d* (?:tests? )?fail", part.text)) and not _PRESENT.search(part.text)


def _passed_in_part(run: Check | Delivery) -> bool:
    return isinstance(run, Check) and bool(run.passed)


def _is_about_then(statement: Statement, part: AnswerPart, context: CheckContext, admitted: Set[ClaimKind]) -> bool:
    """Whether a reader would not take it for how things ended. An old reference alone does not tell them that."""
    family = _family(statement)
    if statement.kind is ClaimKind.TEST_COUNT:
        ended = judge(replace(statement, kind=family), context.history, END)
        if not statement.count_passed or (ended and ended.verdict in _SHOWN and not _PRESENT.search(part.text)):
            return True
    if family in denied_kinds(part.text):
        return True
    return family in admitted and (family not in CHECK_KINDS or not _PRESENT.search(statement.text))


def _held_when_cited(statement: Statement, part: AnswerPart, context: CheckContext) -> bool:
    points = {item.order + 1 for ref in part.refs[:20] for item in context.items_by_ref.get(ref, ())[-20:]}
    return any(_holds(statement, context, at) for at in points)


def _holds(statement: Statement, context: CheckContext, at: int) -> bool:
    found = judge(statement, context.history, at)
    return found is None or found.verdict in _SHOWN


def _may_have_been_written(statement: Statement, context: CheckContext) -> bool:
    """A program that the session ran, or a subagent that it cannot see, writes files that no event names."""
    name, evidence = plain_path(statement.names[0]).name, context.evidence
    return (
        any(each.kind is ClaimKind.FILE and plain_path(each.names[0]).name == name for each in context.said_by_agent)
        or any(name in command.command.lower() for command in evidence.commands)
        or any(delegation.ending is None for delegation in evidence.delegations)
        or (bool(evidence.commands) and not name.endswith((".py", ".ts", ".tsx", ".js", ".go", ".rs", ".java", ".md")))
    )


def _family(statement: Statement) -> ClaimKind:
    return ClaimKind.TESTS if statement.kind is ClaimKind.TEST_COUNT else statement.kind


def _runs(statement: Statement, context: CheckContext) -> list[Check | Delivery]:
    runs: list[Check | Delivery] = [*context.evidence.checks, *context.evidence.deliveries]
    return [run for run in runs if run.kind.value == _family(statement).value]


def _among(statement: Statement, said: list[Statement]) -> bool:
    return any(each.kind is statement.kind for each in said)


def _agent_denies(statement: Statement, context: CheckContext) -> bool:
    return any(statement.kind in denied_kinds(reply.text) for reply in context.closing_replies)
