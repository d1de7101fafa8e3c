"""Parses a search query into terms."""

import re
from dataclasses import dataclass

from backbrief.core.words import split_words
from backbrief.schemas.errors import BackbriefError

MAX_QUERY_CHARS = 2_000
MAX_TERMS = 32
_TERM = re.compile(r'(-(?!-))?(?:"([^"]*)"?|([^\s"]+))')


@dataclass(frozen=True)
class Term:
    """Words that must stand together, in this order."""

    words: tuple[str, ...]
    excluded: bool = False
    quoted: bool = False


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
