"""Knows a claim again without keeping its words.

A fingerprint is a hash of nearly all of a claim's concepts, not of single words that a dictionary would give away.
It confirms a guess at the claim, and tells nothing else. Stored ones cannot be made again, so a change to how claims
are read weakens them.
"""

from collections.abc import Iterator
from itertools import combinations

from backbrief.core.hashing import hash64
from backbrief.core.memory import lexicon
from backbrief.core.memory.likeness import bearing
from backbrief.core.memory.reading import Reading, read_claim

_MOST_LEFT_OUT = 2
_FEWEST_KEPT = 3
_FEWEST_SOUGHT = 2
_FEWEST_WITH_A_SYNONYM = 5
_LONGEST_VARIED = 30


def fingerprints_to_keep(scope: object, claim: str) -> set[int]:
    reading = read_claim(claim)
    parts = (_fingerprint(scope, "part", reading, some) for some in _parts(reading, _FEWEST_KEPT))
    return {_fingerprint(scope, "whole", reading, reading.weighty), *parts, *_but_for_a_word(scope, reading)}


def fingerprints_to_seek(scope: object, claim: str, *, saying_more: bool) -> set[int]:
    """They meet those of a claim that says the same, or a little more than this one.

    With `saying_more`, also those of one to which this claim adds a little, or in which it changes a word.
    """
    reading = read_claim(claim)
    same = {_fingerprint(scope, role, reading, reading.weighty) for role in ("whole", "part")}
    if not saying_more:
        return same
    within = (_fingerprint(scope, "whole", reading, some) for some in _parts(reading, _FEWEST_SOUGHT))
    return {*same, *within, *_but_for_a_word(scope, reading)}


def _but_for_a_word(scope: object, reading: Reading) -> Iterator[int]:
    """Long claims that differ in one ordinary word meet here. A name, a value or an opposite makes another claim."""
    if _FEWEST_WITH_A_SYNONYM <= len(reading.weighty) <= _LONGEST_VARIED:
        for word in reading.weighty - reading.values - reading.names - lexicon.HEDGES - lexicon.RIVALS.keys():
            yield _fingerprint(scope, "but for a word", reading, reading.weighty - {word})


def _parts(reading: Reading, fewest: int) -> Iterator[frozenset[str]]:
    size = len(reading.weighty)
    spare = min(_MOST_LEFT_OUT, size - fewest) if size <= _LONGEST_VARIED else 0
    for count in range(1, spare + 1):
        yield from map(reading.weighty.difference, combinations(reading.weighty - lexicon.HEDGES, count))


def _fingerprint(scope: object, role: str, reading: Reading, concepts: frozenset[str]) -> int:
    tails = sorted(concept.rpartition("/")[2] or concept for concept in concepts)
    return hash64(str(scope), role, *tails, *sorted(bearing(reading, concepts)))
