"""Compares texts by their words, with no model and no dictionary."""

import re
import unicodedata
from collections.abc import Set

from backbrief.core.claims.tokens import word_set

# Scripts written without spaces, or with endings fused to the word, are compared by pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ing|ed|es|e|ly|(?<!s)s)$")
_PASSIVE = re.compile(r"ed by\b|\b(?:needed|required|used) for\b")
_STEM_CHARS = 6
_FUNCTION_WORDS = word_set(
    "a an the this that these those it its is are was were be been being has have had do does did to of in on at by for"
    " from with as and or but so that which who when while where there their they them we you i our your my will would"
    " should must can could may might also just then than into via per each any all some because since about s"
    " need needs needed require requires required use uses used using always"
)
_NEGATIVES = word_set(
    "not no never none nothing neither nor cannot without avoid avoids stop stopped unable fail fails failed lacks"
    " instead rather deprecated forbidden disallowed banned optional unnecessary rarely seldom formerly previously"
    " nicht kein keine keinen nie niemals ohne pas jamais sans nunca sin nao non mai niet geen не нет нельзя без"
)
_UNSPACED_NEGATIVES = re.compile("ない|ません|禁止|[不没沒无無未别勿非않없안못]")
_DIRECTIONS = word_set("before after over than from above below under until unless except only")
_QUALIFIERS = word_set(
    "few less more false wrong broken off disabled removed slow unsafe bad obsolete skip ignore hardly prevent refuse"
)
_SYNONYMS = {
    word: group[0]
    for group in map(
        str.split,
        (
            "run runs ran running execute executes executed executing invoke invoked",
            "store stores stored live lives located kept reside resides found",
            "repo repository project codebase",
            "config configuration settings",
            "folder directory dir",
            "db database",
            "test tests suite",
            "before prior",
            "start starts started launch launches launched",
            "delete deletes deleted remove removes",
            "env environment",
            "variable var",
        ),
    )
    for word in group
}


def vocabulary_of(text: str) -> frozenset[str]:
    """The stems of the words in a text that carry meaning."""
    return frozenset(_stem(word) for word in set(_words(text)) - _FUNCTION_WORDS)


def is_grounded(text: str, vocabulary: Set[str]) -> bool:
    """Whether more than half of a text's words are in a vocabulary made by `vocabulary_of`."""
    own = vocabulary_of(text)
    return 2 * len(own & vocabulary) > len(own)


def same_claim(one: str, other: str) -> bool:
    """Whether two texts say one thing in nearly the same words. In doubt they do not.

    One may add a few words to the other, but a word swapped for another may be its opposite, so that is a difference.
    """
    first, second = ([_SYNONYMS.get(word, word) for word in _words(text)] for text in (one, other))
    if first == second:
        return bool(first) and _signs(one) == _signs(other)
    small, large = sorted((_meaning(first), _meaning(second)), key=len)
    if not small or not small <= large or len(small) < 0.65 * len(large):
        return False
    if any(word in map(_whole_stem, _QUALIFIERS) or not word.isalpha() for word in large - small):
        return False
    return _signs(one) == _signs(other) and _turns(first) == _turns(second) and not _swaps_roles(first, second)


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", text))
    plain = re.sub(r"(?:\bca|\bwo)?n['’]t\b", " not", spaced.casefold()).replace("cannot", "not")
    found: list[str] = []
    for word in _WORD.finditer(plain):
        found += [word[0][at : at + 2] for at in range(max(len(word[0]) - 1, 1))] if word[1] else [word[0]]
    return found


def _whole_stem(word: str) -> str:
    return re.sub(r"(?<=\w\w)([^\W\d])\1$", r"\1", _ENDING.sub("", re.sub("ie[sd]$", "y", word)))


def _stem(word: str) -> str:
    if not word.isascii():  # likely a language whose endings are not English ones
        return word[: min(_STEM_CHARS - 1, max(len(word) - 1, 3))]
    return _whole_stem(word)[:_STEM_CHARS] if word.isalpha() else word


def _meaning(words: list[str]) -> set[str]:
    return {_whole_stem(word) for word in words if word not in _FUNCTION_WORDS and word not in _NEGATIVES}


def _signs(text: str) -> list[str]:
    """What reverses a meaning without being a word of its own."""
    return _UNSPACED_NEGATIVES.findall(text) + re.findall(r"[<>!]=|[<>]|\bused to\b|\bneed(?:n|s? not)", text)


def _turns(words: list[str]) -> list[tuple[str, str]]:
    """Each negation and each word of direction, with the word that it bears on."""
    turns, waiting = [], []
    for word in words:
        if word in _NEGATIVES or word in _DIRECTIONS:
            waiting.append("not" if word in ("no", "never", "avoid", "instead", "rather") else word)
        elif word not in _FUNCTION_WORDS and word != "run":
            turns += [(turn, _whole_stem(word)) for turn in waiting if turn != "than" or "not" not in waiting]
            waiting = []
    return sorted(turns + [(turn, "") for turn in waiting])


def _swaps_roles(first: list[str], second: list[str]) -> bool:
    """As in "the API calls the worker" and "the worker calls the API": words trade places around a third."""
    one_is_passive = bool(_PASSIVE.search(" ".join(first))) != bool(_PASSIVE.search(" ".join(second)))
    shared = _meaning(first) & _meaning(second) | {"need", "use", "requir", "to", "into"}
    one, other = ([stem for stem in map(_whole_stem, words[:60]) if stem in shared] for words in (first, second))
    order = [other.index(stem) for stem in dict.fromkeys(one) if stem in other]
    return one_is_passive != any(
        max(order[:at]) > middle > min(order[at + 1 :]) for at, middle in enumerate(order) if 0 < at < len(order) - 1
    )
