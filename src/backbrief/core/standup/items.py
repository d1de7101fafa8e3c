"""Names open items, and knows a closed one again when a later summary words it otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import product
from typing import Any
from uuid import UUID

from backbrief.core.summary.vocabulary import vocabulary_of
from backbrief.schemas.standup import Item
from backbrief.schemas.summary import Claim

_SHARED_EVENTS = 0.3
"""What citing the same events counts for, where having the same words counts for 1."""
_LEAST_SIMILARITY = 0.3
_NEARLY_THE_SAME = 0.75


@dataclass(frozen=True)
class Closure:
    item: Item
    siblings: Sequence[Item]


def items_of(session_id: UUID, claims: Sequence[Mapping[str, Any]]) -> list[Item]:
    """Gives each of a summary's open items its id."""

    def name(text: str) -> str:
        return f"{str(session_id)[:8]}-{sha256(f'{session_id}{text}'.encode()).hexdigest()[:5]}"

    return [Item(id=name(claim["text"]), text=claim["text"], refs=claim["refs"]) for claim in claims]


def still_open(items: Sequence[Item], closures: Sequence[Closure]) -> list[Item]:
    """Drops the items that match a closed one, pairing the most similar first. In doubt an item stays open."""
    if not closures:
        return list(items)
    closed = {closure.item.id: closure.item for closure in closures}
    known = {each.id: each for closure in closures for each in closure.siblings} | closed
    similarity = {(new.id, old.id): _similarity(new, old) for new, old in product(items, known.values())}
    paired: dict[str, str] = {}
    for new_id, old_id in sorted(
        similarity, key=lambda pair: (pair[0] != pair[1], -similarity[pair], pair[1] in closed)
    ):
        score = similarity[new_id, old_id]
        # One item may have been split in two, and then both halves keep most of its words.
        if new_id not in paired and score >= (_NEARLY_THE_SAME if old_id in paired.values() else _LEAST_SIMILARITY):
            paired[new_id] = old_id

    def is_closed(new_id: str) -> bool:
        if (old_id := paired.get(new_id, "")) not in closed:
            return False
        rivals = (
            other for other in known.keys() - closed.keys() if similarity[new_id, other] >= similarity[new_id, old_id]
        )
        return new_id == old_id or all(_is_surely_paired(rival, paired, similarity) for rival in rivals)

    return [item for item in items if not is_closed(item.id)]


def _is_surely_paired(old_id: str, paired: Mapping[str, str], similarity: Mapping[tuple[str, str], float]) -> bool:
    return any(old == old_id and similarity[new, old] > _SHARED_EVENTS for new, old in paired.items())


def _similarity(one: Claim, other: Claim) -> float:
    first, second = vocabulary_of(one.text), vocabulary_of(other.text)
    words = 1.0 if one.text == other.text else len(first & second) / max(len(first | second), 1)
    if set(one.refs) & set(other.refs):
        return words + _SHARED_EVENTS
    # On other events, "the staging deploy is blocked" may be news beside "the production deploy is blocked".
    is_later = min(map(seq_of, one.refs), default=0) > max(map(seq_of, other.refs), default=0) + 1
    return 0 if is_later and words < _NEARLY_THE_SAME else words


def seq_of(ref: str) -> int:
    return int(ref[1:10]) if ref[1:].isdecimal() else 0
