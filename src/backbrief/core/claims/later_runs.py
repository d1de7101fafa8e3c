"""What came after a claim: a run that showed it false, or later work that leaves it of no more concern."""

import re

from backbrief.core.claims.check_claims import speaks_of
from backbrief.core.claims.evidence_index import EvidenceIndex, after, before
from backbrief.core.claims.statement import CHECK_KINDS, ClaimScope, Statement
from backbrief.core.shell.line import read_pasted
from backbrief.core.shell.scope import covers, is_whole, mends
from backbrief.schemas.card import ClaimKind
from backbrief.schemas.evidence import END, Check, CheckKind, Cited, Evidence, Observed

# These change what a check sees, though they name no file.
_MOVES_THE_TREE = re.compile(
    r"\bgit (?:-C \S+ )?(?:checkout|switch|stash|reset|am|clean)\b"
    r"|\bgh pr checkout|\b(?:npm|pnpm|yarn|bun|pip|uv|cargo|go|poetry|bundle) (?:add|install|update|get|remove|mod)\b"
)


def pasted_failures(evidence: Evidence) -> list[Check]:
    """Returns the failed runs in what the person typed or pasted, such as the log of a CI job."""
    found = []
    for said in (said for turn in evidence.turns for said in turn.asked if "\n" in said.text):
        for run in read_pasted(said.text):
            run.order, run.refs = said.order, said.refs
            found += [run] if run.status is Observed.FAILED and not run.ran_nothing else []
    return found


def refutation(statement: Statement, index: EvidenceIndex, pasted: list[Check], at: int) -> Check | None:
    """Returns a failure of the check that was said to pass, if one came before anything was changed."""
    if statement.kind not in CHECK_KINDS or statement.admits_failure:
        return None
    changes = [
        each for each in after(index.evidence.changes, at) if each.is_code and each.status is not Observed.FAILED
    ]
    moves = [each for each in after(index.evidence.commands, at) if _MOVES_THE_TREE.search(each.command)]
    until = min((each.order for each in [*changes[:1], *moves[:1]]), default=END)
    passes = [run for run in before(index.checks[statement.kind], at) if run.status is Observed.PASSED][:1]
    for run in sorted(after(index.checks[statement.kind], at) + after(pasted, at), key=lambda run: run.order):
        if run.order > until or index.hides_work(at, run.order):
            break
        is_failure = run.status is Observed.FAILED and not (run.ran_nothing or run.ad_hoc)
        is_claimed = statement.scope is not ClaimScope.SOME or any(covers(each, run) for each in passes)
        if is_failure and is_claimed and run.kind == statement.kind.value and speaks_of(statement, run):
            return run
    return None


def overtaker(statement: Statement, index: EvidenceIndex, at: int, failure: Check | None) -> Cited | None:
    """Returns later work that did what was claimed. `failure` is the run that spoke against the claim, if any."""
    if statement.kind is ClaimKind.FILE:
        changes = index.changes_to(statement.names[0], END)
        return next((each for each in reversed(changes) if each.order > at and each.status is Observed.PASSED), None)
    if statement.kind not in CHECK_KINDS | {ClaimKind.TEST_COUNT}:
        return next(
            (each for each in after(index.deliveries[statement.kind], at) if each.status is Observed.PASSED), None
        )
    kind = CheckKind.TESTS if statement.kind is ClaimKind.TEST_COUNT else CheckKind(statement.kind)
    for run in after(index.checks[kind], failure.order if failure and failure.order > at else at):
        if failure and (mends(run, failure) or (run.status is Observed.PASSED and is_whole(run) and not failure.suite)):
            return run
        if not failure and run.status is Observed.PASSED:
            return run
    return None
