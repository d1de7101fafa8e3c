"""Notices a reference that is real but points at the wrong event."""

from math import log

from backbrief.core.claims.finder import find_statements
from backbrief.core.summary.grounds import Grounds, Part
from backbrief.core.summary.words import vocabulary_of
from backbrief.schemas.evidence import Change, Check, Cited, Delivery

_MOST_OF_BEST = 1 / 3
_CLEAR_MATCH = 0.4


def better_ref(part: Part, grounds: Grounds) -> str | None:
    """An event that bears out a claim when those that it cites have next to nothing to do with it."""
    cited = [ref for ref in part.refs if ref in grounds.shown]
    if not cited or len(cited) < len(part.refs):
        return None
    kinds = {"tests" if each.kind == "test_count" else each.kind.value for each in find_statements(part.text)}
    items = [item for ref in cited for item in grounds.items_by_ref.get(ref, ())]
    if any(isinstance(item, Check | Delivery) and item.kind in kinds for item in items):
        return None
    by_ref = grounds.words_by_ref
    holders = {word: sum(word in words for words in by_ref.values()) for word in vocabulary_of(part.text)}
    # A word that few events hold says more about where a claim comes from.
    weights = {word: log(1 + len(by_ref) / count) for word, count in holders.items() if count}
    if not weights:
        return _run_of(kinds, grounds)

    def share(words: frozenset[str]) -> float:
        return sum(weight for word, weight in weights.items() if word in words) / sum(weights.values())

    near = {*cited, *(ref for item in items for ref in item.refs), *_halves(cited, grounds)}
    own = share(frozenset().union(*(by_ref.get(ref, ()) for ref in near)))
    best = max(by_ref, key=lambda ref: share(by_ref[ref]))
    if own < share(by_ref[best]) * _MOST_OF_BEST and share(by_ref[best]) >= _CLEAR_MATCH and len(weights) > 1:
        return best
    about_a_file = "file" in kinds and any(isinstance(item, Change) for item in items)
    return _run_of(kinds, grounds) if own < _MOST_OF_BEST and not about_a_file else None


def _halves(cited: list[str], grounds: Grounds) -> list[str]:
    """The neighbours that may be the call of a cited result, or the result of a cited call."""
    loose = [int(ref[1:]) for ref in cited if ref not in grounds.items_by_ref and ref[1:].isdecimal()]
    beside = (f"e{seq + step}" for seq in loose for step in (-1, 1))
    return [ref for ref in beside if ref not in grounds.items_by_ref]


def _run_of(kinds: set[str], grounds: Grounds) -> str | None:
    runs: list[Check | Delivery] = [*grounds.evidence.checks, *grounds.evidence.deliveries]
    shown: list[Cited] = [run for run in runs if run.kind in kinds and run.refs and run.refs[-1] in grounds.shown]
    return shown[-1].refs[-1] if shown else None
