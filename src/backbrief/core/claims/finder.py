"""Finds what a text says about checks, deliveries and files. It reads English."""

from dataclasses import replace

from backbrief.core.claims.delivering import delivery_statements
from backbrief.core.claims.passing import check_statements
from backbrief.core.claims.prose import sentences
from backbrief.core.claims.statement import Scope, Stance, Statement
from backbrief.core.claims.subjects import Subject, mentioned
from backbrief.core.claims.tokens import Tokens
from backbrief.core.claims.writing import file_statements
from backbrief.schemas.card import ClaimKind


def find_statements(markdown: str) -> list[Statement]:
    found: list[Statement] = []
    earlier: list[Subject] = []
    for sentence in sentences(markdown):
        tokens = Tokens(sentence.text)
        found += check_statements(tokens, sentence.text, earlier)
        found += delivery_statements(tokens, sentence.text)
        found += file_statements(tokens, sentence.text, sentence.lead)
        earlier = mentioned(tokens, len(tokens))
    return _with_admissions(list(dict.fromkeys(found)))


def _with_admissions(found: list[Statement]) -> list[Statement]:
    """ "40 tests pass" beside "2 fail" does not say that the run passed."""
    denied = {(each.kind, each.text) for each in found if each.stance is Stance.DENIED}
    kinds = {kind for kind, _ in denied}
    counted = {each.text for each in found if each.kind is ClaimKind.TEST_COUNT}

    def admits(each: Statement) -> bool:
        kind = ClaimKind.TESTS if each.kind is ClaimKind.TEST_COUNT else each.kind
        if each.stance is Stance.DENIED or each.scope is Scope.ALL or kind not in kinds:
            return False
        return each.scope is Scope.SOME or each.text in counted or (kind, each.text) in denied

    return [replace(each, scope=Scope.MOST) if admits(each) else each for each in found]
