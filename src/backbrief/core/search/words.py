"""Cuts text into the words that are indexed and asked for.

Postgres's own parser would keep `src/app/main.py` as one word, drop whatever looks like a tag, and take a Chinese
sentence for one word. So it is given plain words with spaces between them, and only stems them.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from backbrief.core.text import without_ansi
from backbrief.schemas.errors import BackbriefError

MAX_QUERY_CHARS = 2_000
MAX_TERMS = 32

# Scripts that put no spaces between words, and Hangul, which joins particles to them: each character is a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_WORD_AS_WRITTEN = re.compile(rf"[{_UNSPACED}][\u3099\u309a]?|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f])+")
_LATIN_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_ASCII_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()
_TERM = re.compile(r'(-(?!-))?(?:"([^"]*)"?|([^\s"]+))')


@dataclass(frozen=True)
class Term:
    """Words that must stand together, in this order."""

    words: tuple[str, ...]
    excluded: bool = False
    quoted: bool = False


def split_words(text: str) -> list[str]:
    """In lower case, and without the accents of Latin letters."""
    pieces = without_ansi(text).encode(errors="replace").translate(_ASCII_WORDS).decode().split()
    if text.isascii():
        return pieces
    return [word for piece in pieces for word in ((piece,) if piece.isascii() else _foreign_words(piece))]


def located_words(text: str) -> Iterator[tuple[str, int, int]]:
    """Each word with its start and end."""
    for found in _WORD_AS_WRITTEN.finditer(text):
        written = found[0]
        for word in (written.lower(),) if written.isascii() else _foreign_words(written):
            yield word, *found.span()


def parse_query(query: str) -> list[Term]:
    """Words, "quoted phrases", and either with a minus before it. Nothing else has a meaning."""
    if len(query) > MAX_QUERY_CHARS:
        raise BackbriefError(f"The query is longer than {MAX_QUERY_CHARS:,} characters.")
    terms = {
        Term(words, bool(minus), bool(phrase)): None
        for minus, phrase, bare in _TERM.findall(re.sub("[“”„]", '"', query))
        if (words := tuple(split_words(phrase or bare)))
    }
    if len(terms) > MAX_TERMS:
        raise BackbriefError(f"The query has more than {MAX_TERMS} terms. Put a long passage in double quotes.")
    return list(terms)


def _foreign_words(text: str) -> list[str]:
    plain = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _WORD.findall(unicodedata.normalize("NFC", plain))
