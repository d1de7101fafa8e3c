"""What a rule is. Rules work on UTF-8 bytes, which spares RE2 from translating offsets, and cut only at ASCII."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import re2

OPTIONS = re2.Options()
OPTIONS.encoding = re2.Options.Encoding.LATIN1
OPTIONS.max_mem = 32 << 20

# A word also starts after an escaped character or a terminal's code, where `\b` sees no edge.
WORD_START = r"(?:\b|\\[nrt]|(?:%|\\x|\\u[0-9A-Fa-f]{2})[0-9A-Fa-f]{2}|\[[0-9;]*[mK])"


class Span(NamedTuple):
    start: int
    end: int
    kind: str


class Rule(NamedTuple):
    trigger: bytes
    """An RE2 pattern that matches any text in which `find` would find something."""
    find: Callable[[bytes], Iterator[Span]]


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode(), OPTIONS)


def pattern_rule(kind: str, pattern: str, is_secret: Callable[[bytes], object] = bool) -> Rule:
    """Makes a rule that finds the pattern's first group, where `is_secret` accepts it."""
    expression = compiled(pattern)

    def find(data: bytes) -> Iterator[Span]:
        for match in expression.finditer(data):
            start, end = match.span(1)
            if is_secret(data[start:end]):
                yield Span(start, end, kind)

    return Rule(pattern.encode(), find)
