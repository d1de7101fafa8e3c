"""Private keys in PEM form: whole or cut off at either end, and whatever stands before each line."""

import re
from collections.abc import Iterator
from itertools import pairwise

from backbrief.core.redaction.rule import Rule, Span, compiled

_MARKER = r"-{4,5} ?(?:BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_MARKERS = compiled(_MARKER)
# Room for a line number, a diff mark, a file name or an encrypted key's headers between two lines of the key.
_MAX_GAP = 200
_BASE64 = rb"[A-Za-z0-9+/=]"
_HASH = rb"[0-9a-f]{40,64}(?!%s)" % _BASE64
_LINES = re.compile(rb"(?s:.{0,%d}?(?<!%s)(?!%s)%s{40,})+" % (_MAX_GAP, _BASE64, _HASH, _BASE64))
_PREFIX = rb"(?:[^\n\\]{0,80}(?:[\t:|+-]|\xe2\x86\x92) *)?"
_BREAK = rb"(?:\s|\\+[nr])"
_LAST_PIECE = re.compile(
    rb"%s+(?!%s)%s(?![A-Z]?[a-z]+\b)%s{4,}(?!%s|[ :(_-]\w| =|:)" % (_BREAK, _BREAK, _PREFIX, _BASE64, _BASE64)
)
_SHORT_BODY = re.compile(rb"(?:[\sA-Za-z0-9+/=.:,-]|\\+[nr]|\xe2\x86\x92)*")
_KEY_MATERIAL = re.compile(rb"[A-Za-z0-9+/]{6}")


def _find(data: bytes) -> Iterator[Span]:
    markers = [(0, 0), *(match.span() for match in _MARKERS.finditer(data)), (len(data), len(data))]
    for (opening, start), (end, closing) in pairwise(markers):
        is_opened, is_closed = b"BEGIN" in data[opening:start], b"END" in data[end:closing]
        if is_opened:
            body = data[start:end]
            length = _length_of_lines(body)
            if is_closed and len(body) - length <= _MAX_GAP and (length or _is_short_body(body)):
                yield Span(opening, closing, "private_key")
                continue
            if last := _LAST_PIECE.match(body, length):
                length = last.end() if length or len(last[0]) > 8 else 0
            if length:
                yield Span(opening, start + length, "private_key")
        if is_closed and (length := _length_of_lines(data[start:end][::-1])):
            first = end - length
            yield Span(first + (data[first - 1 : first] == b"\\"), closing, "private_key")


def _length_of_lines(body: bytes) -> int:
    """How far lines of base64 follow each other closely from the start."""
    return match.end() if (match := _LINES.match(body)) else 0


def _is_short_body(body: bytes) -> bool:
    return bool(_SHORT_BODY.fullmatch(body) and _KEY_MATERIAL.search(body))


RULE = Rule(_MARKER.encode(), _find)
