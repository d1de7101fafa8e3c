"""Makes the one text that may leave a terminal: its last lines, redacted before they are cut."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from backbrief.core.redaction import Redact
from backbrief.schemas.live import MAX_SNAPSHOT_CHARS

HISTORY_ROWS = 300
"""Far more than is sent, so that a secret which began above the snapshot is still seen whole."""

_MOST_LINES = 60
_EDGE_COLUMNS = 8  # a program that wraps its own text keeps a margin, and perhaps a border
_FRAME = " │┃║▌⎿"
_MOST_PIECES = 40
_PLACEHOLDER = re.compile(r"\[REDACTED:[a-z_]+\]")
_KEY_LIKE = re.compile(r"[A-Za-z][\d_]|\d[A-Za-z]|[a-z][A-Z]|[a-z]-[A-Za-z\d]")
_LAST_WORD = re.compile(r"(?<![\w+/=-])[\w+/=-]{8,}\Z", re.ASCII)
_URL_LOGIN = re.compile(r"(://[^\s/:@]*:)(?!\d{0,5}\Z)[^\s/@]+\Z")
_RULE = re.compile(r"([─━═╌┄])\1{3,}")


@dataclass(frozen=True)
class ScreenLine:
    text: str
    room: int = 1_000
    """The columns that were free after its end."""
    is_open: bool = False
    """The cursor stands at its end, so the last word may be half written."""

    def without_first_word(self) -> Self:
        """Drops the first word of a line whose beginning is lost: the tail of a secret looks like any word."""
        return replace(self, text=re.sub(r"^\S+", "…", self.text))


def snapshot_text(lines: Sequence[ScreenLine], redact: Redact) -> str:
    texts = [_without_partial_secret(line, redact) for line in _rejoined(lines, redact)]
    return last_lines(_RULE.sub(r"\1\1\1", redact("\n".join(texts))))


def last_lines(text: str) -> str:
    lines = re.sub(r"\n{3,}", "\n\n", re.sub(r" {5,}", "    ", text)).strip("\n").split("\n")
    return "\n".join(lines[-_MOST_LINES:])[-MAX_SNAPSHOT_CHARS:]


def _rejoined(lines: Sequence[ScreenLine], redact: Redact) -> list[ScreenLine]:
    """Joins the rows that a full-screen program wrapped itself, where that shows more of a secret."""
    joined: list[ScreenLine] = []
    for index, line in enumerate(lines):
        if index and (separators := _separators(lines[index - 1], line)):
            before, after = joined[-1].text.rstrip(_FRAME), _continuation(lines, index)
            apart = _unredacted_length(before, redact) + _unredacted_length(after, redact)
            kept, separator = min(
                (_unredacted_length(before + separator + after, redact), separator) for separator in separators
            )
            if kept < apart:
                joined[-1] = replace(line, text=before + separator + line.text.strip(_FRAME))
                continue
        joined.append(line)
    return joined


def _separators(line: ScreenLine, following: ScreenLine) -> list[str]:
    """What may have stood between the two, had they been one line."""
    words = following.text.strip(_FRAME).split(maxsplit=1)
    if not words or not line.text.strip(_FRAME):
        return []
    room = line.room + len(line.text) - len(line.text.rstrip(_FRAME))
    padding = len(line.text[:-1]) - len(line.text[:-1].rstrip())
    if room <= _EDGE_COLUMNS or (line.text[-1] in _FRAME and padding <= 2):
        return ["", " "]
    return [" "] if room <= len(words[0]) + _EDGE_COLUMNS else []


def _continuation(lines: Sequence[ScreenLine], start: int) -> str:
    """Joins the rows of one long word, as a secret may take several and be known only by its last."""
    text = lines[start].text.strip(_FRAME)
    for index in range(start + 1, min(start + _MOST_PIECES, len(lines))):
        if " " in text or "" not in _separators(lines[index - 1], lines[index]):
            break
        text += lines[index].text.strip(_FRAME)
    return text


def _unredacted_length(text: str, redact: Redact) -> int:
    return len(_PLACEHOLDER.sub("", redact(text)).replace(" ", ""))


def _without_partial_secret(line: ScreenLine, redact: Redact) -> str:
    """Hides a half-written last word that might be a secret, whose first half matches no pattern."""
    if not line.is_open or "[REDACTED:" in redact(line.text).rpartition(" ")[2]:
        return line.text
    word = _LAST_WORD.search(line.text)
    if word and _KEY_LIKE.search(word[0]):
        return line.text[: word.start()] + "…"
    return _URL_LOGIN.sub(r"\1…", line.text)
