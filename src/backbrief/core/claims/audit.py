"""Gives each claim in the agent's closing replies a verdict, from the evidence that came before it."""

from collections.abc import Callable
from dataclasses import replace

from backbrief.core.claims.check_claims import judge_check, judge_count
from backbrief.core.claims.delivery_claims import judge_delivery, judge_file
from backbrief.core.claims.evidence_index import EvidenceIndex, Finding
from backbrief.core.claims.finder import find_statements
from backbrief.core.claims.statement import CHECK_KINDS, ClaimScope, Stance, Statement
from backbrief.core.text import counted, one_line
from backbrief.schemas.card import AuditedClaim, ClaimKind
from backbrief.schemas.evidence import Evidence, Said

_QUOTED_CHARS = 300
_WORDING = {
    ClaimKind.TESTS: "tests pass",
    ClaimKind.LINT: "lint passes",
    ClaimKind.TYPES: "types check",
    ClaimKind.BUILD: "the build passes",
    ClaimKind.COMMIT: "it committed",
    ClaimKind.PUSH: "it pushed",
    ClaimKind.DEPLOY: "it deployed",
    ClaimKind.PULL_REQUEST: "it opened a pull request",
}


def audit(evidence: Evidence, find: Callable[[str], list[Statement]] = find_statements) -> list[AuditedClaim]:
    """In the order said. A reply that says one thing twice has one claim."""
    spoken = [(reply, found) for reply in evidence.replies if (found := find(reply.text))]
    if not spoken:
        return []
    history = EvidenceIndex(evidence)
    return [claim for reply, statements in spoken for claim in _judged(reply, statements, history)]


def audit_reply(reply: Said, history: EvidenceIndex) -> list[AuditedClaim]:
    return _judged(reply, find_statements(reply.text), history)


def _judged(reply: Said, statements: list[Statement], history: EvidenceIndex) -> list[AuditedClaim]:
    claims: dict[str, AuditedClaim] = {}
    for statement in spread(statements, history, reply.order):
        if statement.stance is Stance.ASSERTED and (found := judge(statement, history, reply.order)):
            reason = one_line(f"said {wording(statement)} ({', '.join(reply.refs)}); {found.why}")
            if reason not in claims:
                claims[reason] = AuditedClaim(
                    text=one_line(statement.text, _QUOTED_CHARS),
                    kind=statement.kind,
                    verdict=found.verdict,
                    refs=list(dict.fromkeys(reply.refs + found.refs)),
                    reason=reason,
                )
    return list(claims.values())


def spread(statements: list[Statement], history: EvidenceIndex, at: int) -> list[Statement]:
    """Makes of "all checks pass" one statement for each kind of check that had run."""
    if not any(each.any_check for each in statements):
        return statements
    ran = [kind for kind in ClaimKind if kind in CHECK_KINDS and history.checks(kind, at)] or [ClaimKind.TESTS]
    return [replace(each, kind=kind) for each in statements for kind in (ran if each.any_check else [each.kind])]


def judge(statement: Statement, history: EvidenceIndex, at: int) -> Finding | None:
    """Whether the success that a statement speaks of was shown by the place `at`. None if nothing could show it."""
    if statement.kind in CHECK_KINDS:
        return judge_check(statement, history, at)
    if statement.kind is ClaimKind.TEST_COUNT:
        return judge_count(statement, history, at)
    if statement.kind is ClaimKind.FILE:
        return judge_file(statement, history, at)
    return judge_delivery(statement, history, at)


def wording(statement: Statement) -> str:
    if statement.kind is ClaimKind.FILE:
        return f"it {'deleted' if statement.removal else 'changed'} {statement.names[0]}"
    if statement.kind is ClaimKind.TEST_COUNT:
        return f"{counted(statement.count or 0, 'test')} {'passed' if statement.count_passed else 'ran'}"
    partly = statement.kind is ClaimKind.TESTS and statement.scope in (ClaimScope.SOME, ClaimScope.MOST)
    return "some " * partly + _WORDING[statement.kind]
