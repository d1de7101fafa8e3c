"""Compares texts by their words, with no model and no dictionary."""

import re
from collections.abc import Iterator, Set
from itertools import groupby, pairwise

from backbrief.core.text import word_set
from backbrief.core.words import is_unspaced, split_humps, split_words, stem

_CONTRACTED_NOT = re.compile(r"(?i)(?:\bca|\bwo)?n['’]t\b|\bcannot\b")
_STEM_CHARS = 6
_FUNCTION_WORDS = word_set(
    "a an the this that these those it its is are was were be been being has have had do does did to of in on at by for"
    " from with as and or but so that which who when while where there their they them we you i our your my will would"
    " should must can could may might also just then than into via per each any all some because since about s"
    " need needs needed require requires required use uses used using always"
)


def vocabulary_of(text: str) -> frozenset[str]:
    """The stems of the words in a text that carry meaning."""
    return frozenset(map(_root, set(_words(text)) - _FUNCTION_WORDS))


def is_grounded(text: str, vocabulary: Set[str]) -> bool:
    """Whether more than half of a text's words are in a vocabulary made by `vocabulary_of`."""
    own = vocabulary_of(text)
    return 2 * len(own & vocabulary) > len(own)


def _words(text: str) -> Iterator[str]:
    """Yields the words of a text. In a script without spaces, each pair of neighbouring characters counts as one."""
    words = split_words(split_humps(_CONTRACTED_NOT.sub(" not", text)))
    if text.isascii():
        yield from words
        return
    for unspaced, run in groupby(words, key=is_unspaced):
        found = list(run)
        yield from map("".join, pairwise(found)) if unspaced and len(found) > 1 else found


def _root(word: str) -> str:
    """Stems a word and keeps only its start, which also drops most endings of other languages."""
    if not word.isascii():
        return word[: min(_STEM_CHARS - 1, max(len(word) - 1, 3))]
    return stem(word)[:_STEM_CHARS] if word.isalpha() else word
