"""Shortens text for a model's input, and keeps it from posing as anything but data."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from backbrief.core.text import one_line

_GAP = " […] "
_LEAST_OF_A_POINT = 70
_OUR_TAG = re.compile(r"<(?=\s*/?\s*(?:evidence|session|notes)\b)", re.IGNORECASE)
_FENCE = re.compile(r"\s*(?:```|~~~)")
_DECORATION = re.compile(r"\*\*|^[\s|:=_-]*$")
# Of a list item, of a numbered one, and of a heading alone.
_OPENINGS = [re.compile(each) for each in (r"(?:#+|\d+[.)]|[-*]) ", r"(?:#+|\d+[.)]) ", r"#+ ")]


def as_data(text: str, limit: int) -> str:
    """Puts text on one line with none of our tags, so that it can neither pose as an event nor close its section.

    Over the limit, its middle is cut out.
    """
    line = one_line(text)
    if len(line) > limit:
        head = max(limit - len(_GAP), 0) // 2
        line = line[:head] + _GAP + line[len(line) - head :]
    return _OUR_TAG.sub("‹", line)


def abridge(text: str, limit: int) -> str:
    """Shortens a request or a reply so that each of its points survives, and returns it as `as_data` does.

    Code blocks go first. Then every line gives up its end or, where that would leave too little, every section does.
    """
    if len(one_line(text)) <= limit:
        return as_data(text, limit)
    lines = _prose_lines(text)
    for pieces in (lines, *(_sections(lines, opening) for opening in _OPENINGS)):
        plain = [one_line(piece) for piece in pieces]
        share = fair_share([len(piece) for piece in plain], limit - len(plain))
        if len(plain) > 1 and share >= _LEAST_OF_A_POINT:
            return as_data(" ".join(_cut(piece, share) for piece in plain), limit)
    return as_data(" ".join(lines) or text, limit)


def fair_share(sizes: Sequence[int], room: int) -> int:
    """Returns the greatest size to which all can be cut so that they fit in `room`. It is -1 if there is no room."""
    return bisect_right(range(room + 1), room, key=lambda share: sum(min(size, share) for size in sizes)) - 1


def _prose_lines(text: str) -> list[str]:
    lines, in_code = [], False
    for line in text.splitlines():
        if _FENCE.match(line):
            in_code = not in_code
        elif not in_code and (plain := _DECORATION.sub("", line)).strip():
            lines.append(plain)
    return lines


def _sections(lines: list[str], opening: re.Pattern[str]) -> list[str]:
    """Joins each opening line with those under it. The last line, often a verdict or a question, stands alone."""
    starts = [at for at, line in enumerate(lines) if at in (0, len(lines) - 1) or opening.match(line)]
    return [" ".join(lines[start:end]) for start, end in pairwise([*starts, len(lines)])]


def _cut(line: str, limit: int) -> str:
    """Cuts between words, so that no half of a path or a number is left."""
    if len(line) <= limit:
        return line
    words = line[:limit].rpartition(" ")[0]
    return (words if len(words) > limit // 2 else line[: limit - 1]) + "…"
