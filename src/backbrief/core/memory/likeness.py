"""Says whether two claims are one, by their words alone.

An embedding cannot do this job: it puts "the deploy failed" next to "the deploy succeeded".
"""

from collections.abc import Iterator, Set
from enum import Enum
from itertools import combinations, takewhile

from backbrief.core.hashing import hash64
from backbrief.core.memory import lexicon
from backbrief.core.memory.reading import Reading, Word, read_claim

_MERGE_SHARE = 0.7
_RELATED_SHARE = 0.5
_KEY_WORDS = 7
_NEGATING_PREFIXES = ("un", "in", "im", "non", "dis", "de", "a")


class Likeness(Enum):
    SAME = "same"
    CLOSE = "close"  # one says more than the other, and nothing tells against their agreeing
    ALIKE = "alike"  # a word stands in the place of another, which may be its synonym or not
    CONFLICT = "conflict"
    UNRELATED = "unrelated"


def compare(one: str, other: str) -> Likeness:
    first, second = read_claim(one), read_claim(other)
    ours, theirs = _unshared(first, second), _unshared(second, first)
    rivals = _are_rivals(ours, theirs)
    shared = len(first.weighty) - len(ours) + rivals
    smaller, larger = sorted((len(first.weighty), len(second.weighty)))
    if not shared or shared < min(larger, 2) - (larger == 2 and rivals) or shared < _RELATED_SHARE * smaller:
        return Likeness.UNRELATED
    if ours and theirs and shared < _RELATED_SHARE * larger:
        return Likeness.UNRELATED
    differ = any(ours & mine and theirs & yours for mine, yours in _particulars(first, second))
    if rivals or differ or _opposes(first, second):
        # With other words unshared as well, they are about two things.
        return Likeness.CONFLICT if min(len(ours), len(theirs)) <= 1 or shared >= 4 else Likeness.UNRELATED
    return _agreement(first, second, ours, theirs)


def covers(known: str, claim: str) -> bool:
    """Whether `claim` adds nothing to `known`, which may say more."""
    likeness = compare(known, claim)
    adds = _unshared(read_claim(claim), read_claim(known))
    return likeness is Likeness.SAME or (likeness is Likeness.CLOSE and not adds)


def lookup_keys(scope: object, claim: str) -> list[int]:
    """Claims that are related share some of these, so they are found without reading the others."""
    reading = read_claim(claim)
    topics = {lexicon.RIVALS.get(concept, concept.rpartition("/")[2].removeprefix("un")) for concept in reading.weighty}
    # By hash, so that two claims pick mostly the same words.
    picked = sorted(topics, key=hash64)[:_KEY_WORDS]
    groups = [topics, topics - reading.values, *combinations(picked, 2)]
    return sorted({hash64(str(scope), *sorted(group)) for group in groups})


def bearing(reading: Reading, concepts: Set[str]) -> Iterator[str]:
    """What can set two claims of these same concepts against each other: denial, direction and the order of numbers."""
    yield from (f"not {concept}" for concept in concepts if reading.denials[concept] == {True})
    first_objects = {verb: done_to for verb, _, done_to in reversed([*_roles(reading, concepts)]) if verb in concepts}
    yield from map(" ".join, first_objects.items())
    for relation, objects in _objects(reading, concepts).items():
        if relation == "after":
            yield f"before {min(concepts - objects, default='')}"
        elif relation not in ("to", "with", "without"):
            yield f"{relation} {min(objects)}"
    for at, sides in enumerate(lexicon.OPPOSITES):
        if reading.written & sides[1]:
            yield f"opposite {at}"
    yield " ".join(word.concept for word in reading.words if word.concept in concepts and word.concept[0].isdigit())


def _unshared(reading: Reading, other: Reading) -> set[str]:
    """A path is shared with its own tail: `src/parser.py` and `parser.py`."""
    return {
        concept
        for concept in reading.weighty - other.concepts
        if not any(concept.endswith(f"/{value}") or value.endswith(f"/{concept}") for value in other.values)
    }


def _particulars(first: Reading, second: Reading) -> Iterator[tuple[Set[str], Set[str]]]:
    yield first.values, second.values
    yield first.names, second.names


def _are_rivals(ours: Set[str], theirs: Set[str]) -> bool:
    families = [{lexicon.RIVALS[each] for each in side if each in lexicon.RIVALS} for side in (ours, theirs)]
    return bool(families[0] & families[1]) or any(
        prefix + word in others
        for words, others in ((ours, theirs), (theirs, ours))
        for word in words
        for prefix in _NEGATING_PREFIXES
    )


def _agreement(first: Reading, second: Reading, ours: Set[str], theirs: Set[str]) -> Likeness:
    added = ours | theirs
    if added & lexicon.HEDGES or _replaces(first, second, ours) or _replaces(second, first, theirs):
        return Likeness.ALIKE
    if ("will" in first.written) != ("will" in second.written) or _split_by(
        first, second, lexicon.PRESENT, lexicon.PAST
    ):
        return Likeness.ALIKE
    if {"need", "allow"} <= first.concepts ^ second.concepts and not any(word.negates for word in first.words):
        return Likeness.ALIKE
    size = max(len(first.weighty), len(second.weighty))
    particular = first.values | second.values | first.names | second.names | lexicon.RIVALS.keys()
    if ours and theirs:
        return Likeness.CLOSE if len(added) <= 0.4 * size and not added & particular else Likeness.ALIKE
    return Likeness.CLOSE if added & particular or size - len(added) < _MERGE_SHARE * size else Likeness.SAME


def _replaces(reading: Reading, other: Reading, unshared: Set[str]) -> bool:
    """Whether one of the `unshared` words stands where the other claim has a word of its own."""
    shared = reading.weighty & other.weighty
    return bool(
        set(_places(reading, unshared, shared)) & set(_places(other, other.concepts - reading.concepts, shared))
    )


def _places(reading: Reading, wanted: Set[str], shared: Set[str]) -> Iterator[tuple[str, str]]:
    """Each wanted word's place, as the shared words on either side of it."""
    before, waiting = "", False
    for word in reading.words:
        if word.concept in shared:
            if waiting:
                yield before, word.concept
            before, waiting = word.concept, False
        waiting |= word.concept in wanted
    if waiting:
        yield before, ""


def _opposes(first: Reading, second: Reading) -> bool:
    shared = first.weighty & second.weighty
    return (
        any(not first.denials[concept] & second.denials[concept] for concept in shared)
        or _relations_differ(_objects(first, shared), _objects(second, shared))
        or any((verb, done_to, doer) in set(_roles(second, shared)) for verb, doer, done_to in _roles(first, shared))
        or any(_split_by(first, second, *pair) for pair in lexicon.OPPOSITES)
        or _numbers_trade_places(first, second)
        or _is_shuffled(_skeleton(first), _skeleton(second))
    )


def _split_by(first: Reading, second: Reading, some: Set[str], others: Set[str]) -> bool:
    """Whether one claim alone has a word of `some`, and the other alone has one of `others`."""
    ours, theirs = first.written - second.written, second.written - first.written
    return bool((ours & some and theirs & others) or (ours & others and theirs & some))


def _objects(reading: Reading, shared: Set[str]) -> dict[str, set[str]]:
    """What follows each word such as "before" and "from"."""
    found: dict[str, set[str]] = {}
    for at, word in enumerate(reading.words):
        if word.written in lexicon.RELATIONS:
            phrase = takewhile(lambda each: each.written not in {*lexicon.RELATIONS, ",", "."}, reading.words[at + 1 :])
            found.setdefault(word.written, set()).update(each.concept for each in phrase if each.concept in shared)
    return {relation: concepts for relation, concepts in found.items() if concepts}


def _relations_differ(ours: dict[str, set[str]], theirs: dict[str, set[str]]) -> bool:
    # "To" also opens an infinitive, and "with" nearly anything, so these count only against their opposites.
    if any(not ours[each] & theirs[each] for each in (ours.keys() & theirs.keys()) - {"to", "with"}):
        return True
    return any(
        one[relation] & other.get(opposite, set()) and not one[relation] & other.get(relation, set())
        for relation, opposite in (("before", "after"), ("from", "to"), ("from", "into"), ("above", "below"))
        for one, other in ((ours, theirs), (theirs, ours))
        if relation in one
    )


def _roles(reading: Reading, shared: Set[str]) -> Iterator[tuple[str, str, str]]:
    """A verb, who does it, and to what."""
    for clause in reading.clauses:
        for at, word in enumerate(clause):
            if word.concept not in lexicon.DIRECTED or word.written in ("must", "should"):
                continue
            left, right = (
                [each.concept for each in side if each.concept in shared] for side in (clause[:at], clause[at + 1 :])
            )
            is_passive = any(each.written in lexicon.BE for each in clause[max(at - 2, 0) : at])
            doers, done_to = (right, left) if is_passive else (left, right)
            yield from ((word.concept, doer, each) for doer in doers[:6] for each in done_to[:6] if doer != each)


def _numbers_trade_places(first: Reading, second: Reading) -> bool:
    """The same numbers in another order, while the words around them keep theirs."""
    shared = first.weighty & second.weighty

    def order(reading: Reading, *, numbers: bool) -> list[str]:
        concepts = (word.concept for word in reading.words if word.concept in shared)
        return list(dict.fromkeys(each for each in concepts if each[0].isdigit() == numbers))

    moved = order(first, numbers=True) != order(second, numbers=True)
    return moved and order(first, numbers=False) == order(second, numbers=False)


def _skeleton(reading: Reading) -> list[str]:
    words = [_name(word) for word in reading.words if word.written not in {*lexicon.ARTICLES, ",", "."}]
    for at in range(1, len(words) - 1):
        if words[at] in ("and", "or"):
            words[at - 1], words[at + 1] = sorted((words[at - 1], words[at + 1]))
    return words


def _name(word: Word) -> str:
    return word.concept or word.written


def _is_shuffled(one: list[str], other: list[str]) -> bool:
    """The very same words, of which two that are not neighbours have traded places: "A feeds B" and "B feeds A"."""
    moved = [at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]]
    if sorted(one) != sorted(other) or not moved:
        return False
    ours, theirs = (side[moved[0] : moved[-1] + 1] for side in (one, other))
    return not any(ours[at:] + ours[:at] == theirs for at in range(len(ours)))
