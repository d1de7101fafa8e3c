"""Compares texts by their words, with no model and no dictionary."""

import re
import unicodedata
from collections.abc import Set
from functools import lru_cache

from backbrief.core.claims.lexer import word_set

# Scripts written without spaces, or with endings fused to the word, are compared by pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_ASCII_SIGNS_TO_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_HUMP = re.compile("[A-Z](?<=[a-z].)(?=[a-z])")
_CONTRACTED_NOT = re.compile(r"(?:\bca|\bwo)?n't\b")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ing|ed|es|e|ly|(?<!s)s)$")
_STEM_CHARS = 6
_FUNCTION_WORDS = word_set(
    "a an the this that these those it its is are was were be been being has have had do does did to of in on at by for"
    " from with as and or but so that which who when while where there their they them we you i our your my will would"
    " should must can could may might also just then than into via per each any all some because since about s"
    " need needs needed require requires required use uses used using always"
)


def vocabulary_of(text: str) -> frozenset[str]:
    """The stems of the words in a text that carry meaning."""
    return frozenset(map(_stem, set(_words(text)) - _FUNCTION_WORDS))


def is_grounded(text: str, vocabulary: Set[str]) -> bool:
    """Whether more than half of a text's words are in a vocabulary made by `vocabulary_of`."""
    own = vocabulary_of(text)
    return 2 * len(own & vocabulary) > len(own)


def _words(text: str) -> list[str]:
    """In no particular order."""
    plain = _HUMP.sub(r" \g<0>", unicodedata.normalize("NFKC", text)).casefold().replace("’", "'")
    plain = (_CONTRACTED_NOT.sub(" not", plain) if "n't" in plain else plain).replace("cannot", "not")
    pieces = plain.encode(errors="replace").translate(_ASCII_SIGNS_TO_SPACES).decode().split()
    if plain.isascii():
        return pieces
    found = [piece for piece in pieces if piece.isascii()]
    for word in _WORD.finditer(" ".join([piece for piece in pieces if not piece.isascii()])):
        found += [word[0][at : at + 2] for at in range(max(len(word[0]) - 1, 1))] if word[1] else [word[0]]
    return found


def _whole_stem(word: str) -> str:
    return re.sub(r"(?<=\w\w)([^\W\d])\1$", r"\1", _ENDING.sub("", re.sub("ie[sd]$", "y", word)))


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    if not word.isascii():  # likely a language whose endings are not English ones
        return word[: min(_STEM_CHARS - 1, max(len(word) - 1, 3))]
    return _whole_stem(word)[:_STEM_CHARS] if word.isalpha() else word
