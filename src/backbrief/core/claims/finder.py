"""Finds what a text plainly says about checks, deliveries and files. It reads English, and lets vague words go."""

from dataclasses import replace

from backbrief.core.claims.check_wordings import admitted_kinds, check_statements
from backbrief.core.claims.clauses import clauses
from backbrief.core.claims.delivery_wordings import delivery_statements, file_statements, undelivered_kinds
from backbrief.core.claims.prose import sentences
from backbrief.core.claims.statement import Stance, Statement
from backbrief.schemas.card import ClaimKind


def find_statements(markdown: str) -> list[Statement]:
    found: list[Statement] = []
    admitted: set[ClaimKind] = set()
    for text in sentences(markdown):
        sentence = clauses(text)
        admitted.update(admitted_kinds(sentence), *map(undelivered_kinds, sentence))
        for clause in sentence:
            for read in (check_statements, delivery_statements, file_statements):
                found += read(clause, text)
    admitted |= {ClaimKind.TEST_COUNT} if ClaimKind.TESTS in admitted else set()
    return [
        replace(each, admits_failure=each.stance is Stance.ASSERTED and each.kind in admitted)
        for each in dict.fromkeys(found)
    ]
