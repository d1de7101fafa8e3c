"""Cuts text into words and stems them, for search, memory and the checks on a summary.

Postgres's own parser would keep `src/app/main.py` as one word, drop whatever looks like a tag, and take a Chinese
sentence for one word. So it is given plain words with spaces between them, and only stems them.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from snowballstemmer.english_stemmer import EnglishStemmer

from backbrief.core.text import without_ansi

# Scripts that put no spaces between words, and Hangul, which joins particles to them: each character is a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_WORD_AS_WRITTEN = re.compile(rf"[{_UNSPACED}][\u3099\u309a]?|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f])+")
_LATIN_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])")
_ASCII_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()


def split_words(text: str) -> list[str]:
    """Splits text into words, in lower case and without the accents of Latin letters."""
    pieces = without_ansi(text).encode(errors="replace").translate(_ASCII_WORDS).decode().split()
    if text.isascii():
        return pieces
    return [word for piece in pieces for word in ((piece,) if piece.isascii() else _foreign_words(piece))]


def located_words(text: str) -> Iterator[tuple[str, int, int]]:
    """Yields each word with its start and end."""
    for found in _WORD_AS_WRITTEN.finditer(text):
        written = found[0]
        for word in (written.lower(),) if written.isascii() else _foreign_words(written):
            yield word, *found.span()


def split_humps(text: str) -> str:
    """Parts the words of a name: `retryPolicy` becomes `retry Policy`."""
    return _HUMP.sub(" ", text)


def is_unspaced(word: str) -> bool:
    """Whether a word is one character of a script that is written without spaces."""
    return bool(re.match(f"[{_UNSPACED}]", word))


@lru_cache(maxsize=16_384)
def stem(word: str) -> str:
    """Returns the Snowball stem of an English word in lower case."""
    # A stemmer holds the word that it is working on, so threads cannot share one.
    return str(EnglishStemmer().stemWord(word))


def _foreign_words(text: str) -> list[str]:
    plain = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _WORD.findall(unicodedata.normalize("NFC", plain))
