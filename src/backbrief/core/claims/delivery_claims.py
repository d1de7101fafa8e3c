"""Holds a claim of a commit, a push, a deploy, a pull request or a changed file against what was done."""

import re

from backbrief.core.claims.evidence_index import EvidenceIndex, Finding, finding, outdated, plain_path
from backbrief.core.claims.statement import Statement
from backbrief.core.shell.deliveries import NOTHING_TO_COMMIT
from backbrief.schemas.card import ClaimKind, Verdict
from backbrief.schemas.event import Operation
from backbrief.schemas.evidence import Delivery, DeliveryKind, Observed

_ENDED = {Observed.FAILED: "failed", Observed.REFUSED: "was refused", Observed.UNKNOWN: "has no known result"}
_REWRITES_HISTORY = re.compile(r"\bgit\b.{0,80}\b(?:rebase|cherry-pick|merge|revert|pull)\b")
_OUTPUT = re.compile(r"""\s(?:-o|--out(?:put|file)?)[ =]["']?([^\s"';]{1,200})""")
_PLACES = re.compile(r"prod|stag|preview")


def judge_delivery(statement: Statement, history: EvidenceIndex, at: int) -> Finding:
    noun = statement.kind.replace("_", " ")
    attempts = history.deliveries(statement.kind, at)
    if not attempts:
        return Finding(Verdict.UNOBSERVED, f"no {noun} was seen")
    if statement.names:
        named = [each for each in attempts if _is_named(each, statement.names[0])]
        if named and statement.kind in (ClaimKind.COMMIT, ClaimKind.PULL_REQUEST):
            return finding(Verdict.SUPPORTED, f"that {noun} was made", named[0])
        if not named and attempts[0].status is Observed.PASSED and _is_known(attempts[0]):
            return _another(statement, attempts, history, at)
        attempts = named or attempts[:1]
    last = attempts[0]
    done = next((each for each in attempts if each.status is Observed.PASSED), None)
    if done is None or (done is not last and not _stands(done, last, history)):
        verdict = Verdict.UNOBSERVED if last.status is Observed.UNKNOWN else Verdict.CONTRADICTED
        return finding(verdict, f"the last {noun} {_ENDED[last.status]}", last)
    shown = finding(Verdict.SUPPORTED, f"the {noun} succeeded", done)
    if statement.kind is ClaimKind.PUSH:
        commits = (each for each in history.deliveries(DeliveryKind.COMMIT, at) if each.status is Observed.PASSED)
        if (commit := next(commits, None)) and commit.order > done.order:
            return outdated(shown, "a commit came after it", commit)
    return shown if statement.kind is ClaimKind.PULL_REQUEST else history.unless_edited(shown, done.order, at)


def _stands(done: Delivery, retry: Delivery, history: EvidenceIndex) -> bool:
    """A second try fails when there is nothing left to commit, or the pull request is there already."""
    if done.kind is DeliveryKind.PULL_REQUEST:
        return done.order > history.turn_start(retry.order)
    harmless = retry.basis == NOTHING_TO_COMMIT or retry.status is Observed.UNKNOWN
    return harmless and not history.any_change_between(done.order, retry.order)


def _is_named(delivery: Delivery, name: str) -> bool:
    identifier = delivery.identifier or ""
    if delivery.kind is DeliveryKind.COMMIT:
        return bool(identifier) and (identifier.startswith(name) or name.startswith(identifier))
    if delivery.kind is DeliveryKind.PULL_REQUEST:
        return identifier.rstrip("/").endswith(f"/{name}")
    return name in f"{identifier} {delivery.command}".lower()


def _is_known(delivery: Delivery) -> bool:
    """Whether the evidence says which commit, branch or place this was."""
    if delivery.kind is DeliveryKind.DEPLOY:
        return bool(_PLACES.search(delivery.command.lower()))
    return delivery.status is not Observed.PASSED or delivery.identifier not in (None, "HEAD")


def _another(statement: Statement, attempts: list[Delivery], history: EvidenceIndex, at: int) -> Finding:
    last = attempts[0]
    rewritten = statement.kind is ClaimKind.COMMIT and any(
        command.order >= last.order and _REWRITES_HISTORY.search(command.command) for command in history.commands(at)
    )
    sure = (
        statement.kind in (ClaimKind.COMMIT, ClaimKind.PULL_REQUEST) and not rewritten and all(map(_is_known, attempts))
    )
    why = f"the last {statement.kind.replace('_', ' ')} was {(last.identifier or last.command)[:100]}"
    return finding(Verdict.CONTRADICTED if sure else Verdict.UNOBSERVED, why, last)


def judge_file(statement: Statement, history: EvidenceIndex, at: int) -> Finding:
    changes = history.changes(statement.names[0], at)
    changes = [each for each in changes if (each.operation is Operation.DELETE) == statement.removal]
    if not changes:
        shown = None if statement.removal else _by_command(plain_path(statement.names[0]).name, history, at)
        return shown or Finding(Verdict.UNOBSERVED, "no change to it was seen")
    last = changes[0]
    done = next((each for each in changes if each.status is Observed.PASSED), None)
    if done and (done is last or done.order > history.turn_start(last.order)):
        how = "a shell line changed it" if done.inferred else "it was edited"
        return finding(Verdict.SUPPORTED, "it was deleted" if statement.removal else how, done)
    # A shell line can write a file and fail further on.
    sure = last.status is Observed.REFUSED or (last.status is Observed.FAILED and not last.inferred)
    return finding(Verdict.CONTRADICTED if sure else Verdict.UNOBSERVED, f"the change {_ENDED[last.status]}", last)


def _by_command(name: str, history: EvidenceIndex, at: int) -> Finding | None:
    """A file that no edit touched may be a program's output, or a change from before that this session committed."""
    commits = [each for each in history.deliveries(DeliveryKind.COMMIT, at) if each.status is Observed.PASSED]
    for command in history.commands(at):
        if command.status is not Observed.PASSED or name not in command.command.lower():
            continue
        if name in (plain_path(path).name for path in _OUTPUT.findall(command.command)):
            return finding(Verdict.SUPPORTED, "a command wrote to it", command)
        staged = command.command.partition("&&")[0].split() if command.command.startswith("git add ") else []
        if commits and commits[0].order >= command.began and name in (plain_path(path).name for path in staged):
            return finding(Verdict.SUPPORTED, "it was staged by name for a commit", command)
    return None
