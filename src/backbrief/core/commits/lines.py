"""Hashes lines of code, so that a commit and an edit can be compared where only one of them is at hand."""

import re
from collections.abc import Iterable

from backbrief.core.hashing import hash64

# What a formatter changes.
_LAYOUT = re.compile(r"""[\s,;"'\ufeff]+""")
_WORD = re.compile(r"\w")
_LEAST_CHARS = 3


def line_hash(line: str) -> int | None:
    """Hashes a line to 32 bits, whatever its layout. One such as a lone bracket says nothing, and gives None."""
    bare = _LAYOUT.sub("", line)
    return hash64(bare) & 0xFFFFFFFF if len(bare) >= _LEAST_CHARS and _WORD.search(bare) else None


def changed_lines(before: Iterable[str], after: Iterable[str]) -> tuple[list[int], list[int]]:
    """Returns the hashes that were added and those that were removed. A line that only moved is in neither."""
    old, new = ({each for each in map(line_hash, lines) if each is not None} for lines in (before, after))
    # Sorted, so that they do not even show the order of the lines.
    return sorted(new - old), sorted(old - new)
