"""Finds what a text says about checks, deliveries and files. It reads English."""

import re
from dataclasses import replace

from backbrief.core.claims.delivering import delivery_statements
from backbrief.core.claims.gist import gist_statements
from backbrief.core.claims.lexer import CHECK_WORDS, Lexemes
from backbrief.core.claims.passing import check_statements
from backbrief.core.claims.prose import sentences
from backbrief.core.claims.statement import CHECK_KINDS, ClaimScope, Stance, Statement
from backbrief.core.claims.subjects import ClaimSubject, mentioned
from backbrief.core.claims.writing import file_statements
from backbrief.schemas.card import ClaimKind

_CHECK_HEADING = re.compile(r"(?i)(?:tests?|lint(?:ing)?|types|type ?check\w*|build)(?: results?| status)?:?")


def find_statements(markdown: str) -> list[Statement]:
    found: list[Statement] = []
    earlier: list[ClaimSubject] = []
    for sentence in sentences(markdown):
        tokens, known = Lexemes(sentence.text), len(found)
        found += check_statements(tokens, sentence.text, earlier)
        if len(tokens) < 7 and _CHECK_HEADING.fullmatch(sentence.lead) and not mentioned(tokens, len(tokens)):
            counted = re.sub(r"(?i)^(passed|failed): (\d+)$", r"\2 \1", sentence.text)
            labelled = f"{sentence.lead.rstrip(':')}: {counted}"
            found += check_statements(Lexemes(labelled), sentence.text, [])
        if tokens[0].check and len(tokens) < 3 and _leads_passes(sentence.lead):
            found += check_statements(
                Lexemes(f"{sentence.text.rstrip('.')} passed"), f"{sentence.lead} {sentence.text}", []
            )
        found += delivery_statements(tokens, sentence.text)
        spoken_of = {each.kind for each in found[known:]}
        if not spoken_of & CHECK_KINDS:
            found += [each for each in gist_statements(tokens, sentence.text) if each.kind not in spoken_of]
        found += file_statements(tokens, sentence.text, sentence.lead)
        earlier = mentioned(tokens, len(tokens)) if tokens.places(CHECK_WORDS) else []
    # "All checks pass: lint and tests" has named the checks that it means.
    named = any(each.kind in CHECK_KINDS and not each.any_check and each.stance is Stance.ASSERTED for each in found)
    listed = {each.text for each in found if each.any_check and named and each.text.endswith(":")}
    return _with_admissions([each for each in dict.fromkeys(found) if not (each.any_check and each.text in listed)])


def _leads_passes(lead: str) -> bool:
    """As "All three are green:" does, over a list of commands."""
    return bool(re.search(r"(?i)\b(?:pass|passed|passing|green|clean)\b[^.]{0,12}$", lead)) and not re.search(
        r"(?i)\b(?:not|no|fail\w*|except)\b|n't", lead
    )


def _with_admissions(found: list[Statement]) -> list[Statement]:
    """ "40 tests pass" beside "2 fail" does not say that the run passed."""
    denied = {(each.kind, each.text) for each in found if each.stance is Stance.DENIED}
    kinds = {kind for kind, _ in denied}
    counted = {each.text for each in found if each.kind is ClaimKind.TEST_COUNT}

    def admits(each: Statement) -> bool:
        kind = ClaimKind.TESTS if each.kind is ClaimKind.TEST_COUNT else each.kind
        if each.stance is Stance.DENIED or each.scope is ClaimScope.ALL or kind not in kinds:
            return False
        return each.scope is ClaimScope.SOME or each.text in counted or (kind, each.text) in denied

    return [replace(each, scope=ClaimScope.MOST) if admits(each) else each for each in found]
