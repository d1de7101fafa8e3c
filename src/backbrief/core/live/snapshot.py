"""Makes the one text that may leave a terminal: its last lines, redacted before they are cut."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from backbrief.core.intake import Redact
from backbrief.schemas.live import MAX_SNAPSHOT_CHARS

HISTORY_ROWS = 300
"""Far more than is sent, so that a secret which began above the snapshot is still seen whole."""

_MOST_LINES = 60
_EDGE_COLUMNS = 8  # a program that wraps its own text keeps a margin, and perhaps a border
_FRAME = " │┃║▌⎿"
_MOST_PIECES = 40
_PLACEHOLDER = re.compile(r"\[REDACTED:[a-z_]+\]")
_KEY_LIKE = re.compile(r"[A-Za-z][\d_]|\d[A-Za-z]|[a-z][A-Z]|[a-z]-[A-Za-z\d]")
_LAST_WORD = re.compile(r"(?<![\w+/=-])[\w+/=-]{8,}+\Z", re.ASCII)
_URL_LOGIN = re.compile(r"(://[^\s/:@]*+:)(?!\d{0,5}\Z)[^\s/@]++\Z")
_RULE = re.compile(r"([─━═╌┄])\1{3,}")


@dataclass(frozen=True)
class Line:
    text: str
    room: int = 1_000
    """The columns that were free after its end."""
    is_open: bool = False
    """The cursor stands at its end, so the last word may be half written."""

    def without_first_word(self) -> Self:
        """For a line whose beginning is lost: the tail of a secret looks like any other word."""
        return replace(self, text=re.sub(r"^\S+", "…", self.text))


def snapshot_text(lines: Sequence[Line], redact: Redact) -> str:
    texts = [_closed(line, redact) for line in _rejoined(lines, redact)]
    return last_lines(_RULE.sub(r"\1\1\1", redact("\n".join(texts))))


def last_lines(text: str) -> str:
    lines = re.sub(r"\n{3,}", "\n\n", re.sub(r" {5,}", "    ", text)).strip("\n").split("\n")
    return "\n".join(lines[-_MOST_LINES:])[-MAX_SNAPSHOT_CHARS:]


def _rejoined(lines: Sequence[Line], redact: Redact) -> list[Line]:
    """Full-screen programs wrap text themselves. Their rows are joined where that shows more of a secret."""
    joined: list[Line] = []
    for index, line in enumerate(lines):
        if index and (glues := _glues(lines[index - 1], line)):
            before, after = joined[-1].text.rstrip(_FRAME), _continuation(lines, index)
            apart = _kept(before, redact) + _kept(after, redact)
            kept, glue = min((_kept(before + glue + after, redact), glue) for glue in glues)
            if kept < apart:
                joined[-1] = replace(line, text=before + glue + line.text.strip(_FRAME))
                continue
        joined.append(line)
    return joined


def _glues(line: Line, following: Line) -> list[str]:
    """What may have stood between the two, had they been one line."""
    words = following.text.strip(_FRAME).split(maxsplit=1)
    if not words or not line.text.strip(_FRAME):
        return []
    room = line.room + len(line.text) - len(line.text.rstrip(_FRAME))
    padding = len(line.text[:-1]) - len(line.text[:-1].rstrip())
    if room <= _EDGE_COLUMNS or (line.text[-1] in _FRAME and padding <= 2):
        return ["", " "]
    return [" "] if room <= len(words[0]) + _EDGE_COLUMNS else []


def _continuation(lines: Sequence[Line], start: int) -> str:
    """A secret may take several rows, and be known only by its last."""
    text = lines[start].text.strip(_FRAME)
    for index in range(start + 1, min(start + _MOST_PIECES, len(lines))):
        if " " in text or "" not in _glues(lines[index - 1], lines[index]):
            break
        text += lines[index].text.strip(_FRAME)
    return text


def _kept(text: str, redact: Redact) -> int:
    return len(_PLACEHOLDER.sub("", redact(text)).replace(" ", ""))


def _closed(line: Line, redact: Redact) -> str:
    """The first half of a secret matches no pattern, so a word that might be one waits for its end."""
    if not line.is_open or "[REDACTED:" in redact(line.text).rpartition(" ")[2]:
        return line.text
    word = _LAST_WORD.search(line.text)
    if word and _KEY_LIKE.search(word[0]):
        return line.text[: word.start()] + "…"
    return _URL_LOGIN.sub(r"\1…", line.text)
