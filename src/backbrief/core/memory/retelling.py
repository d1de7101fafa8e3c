"""Knows a fact in new words by where it was drawn from."""

import re

from backbrief.core.memory.likeness import Likeness, compare
from backbrief.core.memory.reading import read_claim
from backbrief.schemas.summary import FactCandidate

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s|\n")
_WORDS_IN_PLACE_OF_A_SUBJECT = 2


def kinship(subject: str, claim: str, found: FactCandidate, cited: str) -> int:
    """How surely `found` retells a claim, given the text of events that both cite. 0 if it is another fact."""
    old, new = read_claim(claim), read_claim(found.claim)
    shared = len(old.weighty & new.weighty)
    ones, others = (read_claim(each).weighty or read_claim(each).written for each in (subject, found.subject))
    same_subject = bool(ones & others)
    if (shared < _WORDS_IN_PLACE_OF_A_SUBJECT and not same_subject) or compare(claim, found.claim) is Likeness.CONFLICT:
        return 0
    # A closing reply holds many facts, often on one subject.
    sentences = _SENTENCE_END.split(cited)
    ours, theirs = _drawn_from(claim, sentences), _drawn_from(found.claim, sentences)
    return shared + same_subject if ours & theirs else 0


def _drawn_from(claim: str, sentences: list[str]) -> set[int]:
    """Those with the most of its words, which is all of them if none has any."""
    counts = [len(read_claim(claim).weighty & read_claim(each).weighty) for each in sentences]
    most = max(counts)
    return {at for at, count in enumerate(counts) if count == most}
