"""Renders a terminal's byte stream to the text that a person sees, with its recent history."""

import codecs
import re
import unicodedata
from collections import deque
from contextlib import suppress
from typing import Any

import pyte
from pyte.screens import Char, Margins
from wcwidth import wcwidth

from backbrief.core.live.snapshot import HISTORY_ROWS, ScreenLine

_Row = dict[int, Char]

_LARGEST = 1_000
_WRAPS = -1  # a cell that no column has, so that the mark moves with its row
_ALTERNATE_MODES = {47, 1047, 1049}
_MISREADS = (TypeError, ValueError, UnboundLocalError, AssertionError)
_STRING = r"\x1b[\]P_^Xk]"
# pyte would print these in part, or take them for something else. Colours go too, which saves much of its time.
_IGNORED = re.compile(
    rf"{_STRING}[^\x07\x1b]*(?:\x07|\x1b\\)?"
    r"|\x1b\[(?:[0-9;:]*m|[<=>][0-?]*[@-~]|[0-?]*[ -/]+[@-~]|\?[0-9;]*[^hlJK0-9;]|[0-9;]*:[0-?]*[@-~])"
    r"|\x1b[*+].|[\x80-\x9f]"
)
_UNFINISHED = re.compile(rf"(?:({_STRING})[^\x07\x1b]*(\x1b?)|\x1b(?:\[[0-?]{{0,64}}[ -/]?|[*+])?)\Z")


class Emulator:
    _unfinished: str
    """An escape sequence whose end has not come yet."""

    def __init__(self, columns: int, rows: int) -> None:
        self._screen = _Screen(min(columns or 80, _LARGEST), min(rows or 24, _LARGEST))
        self._restart()

    def feed(self, data: bytes) -> None:
        text, self._unfinished = self._unfinished + self._decoder.decode(data), ""
        if match := _UNFINISHED.search(text):
            # Of a string, such as an image, only the fact that it is open is kept.
            text, self._unfinished = text[: match.start()], match[1] + match[2] if match[1] else match[0]
        # In pieces, since pyte drops the rest of what it is fed when a sequence has the wrong number of arguments.
        for piece in re.split(r"(?=\x1b)", _IGNORED.sub("", text)):
            try:
                self._stream.feed(piece)
            except _MISREADS:
                with suppress(*_MISREADS):
                    self._stream.feed(re.sub(r"^\x1b\[[^@-~]*.?", "", piece))

    def resize(self, columns: int, rows: int) -> None:
        self._screen.resize(min(rows, _LARGEST), min(columns, _LARGEST))

    def skip(self) -> None:
        """Clears the screen after output was dropped, as what stood before the gap may now be half a secret."""
        self._screen.reset()
        self._screen.is_cut = True
        self._restart()

    def lines(self) -> list[ScreenLine]:
        """Returns the history and the screen, with the rows that the terminal wrapped joined."""
        screen, lines, text = self._screen, list[ScreenLine](), ""
        history = [] if screen.hidden is not None else list(screen.history)
        rows = [*history, *(_rendered(screen.buffer[y], screen.columns) for y in range(screen.lines))]
        for index, (row, room, wraps) in enumerate(rows):
            text += row
            if not wraps or index == len(rows) - 1:
                at_cursor = index - len(history) == screen.cursor.y and screen.cursor.x == screen.columns - room
                lines.append(ScreenLine(text.rstrip(), room, is_open=at_cursor))
                text = ""
        if screen.is_cut and screen.hidden is None:
            lines[0] = lines[0].without_first_word()
        return lines

    def _restart(self) -> None:
        self._stream = _Stream(self._screen)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""


def _rendered(row: _Row, columns: int) -> tuple[str, int, bool]:
    """Returns a row's text, how many columns are free after it, and whether it goes on in the next row."""
    used = max((x + 1 for x, cell in row.items() if 0 <= x < columns and cell.data != " "), default=0)
    wraps = row[_WRAPS].data != " "
    return "".join(row[x].data for x in range(columns if wraps else used)), columns - used, wraps


class _Stream(pyte.Stream):
    csi = pyte.Stream.csi | {"S": "scroll_up", "T": "scroll_down", "s": "save_cursor", "u": "restore_cursor"}


class _Screen(pyte.Screen):
    """Adds what pyte lacks: which rows wrap, history as text, scrolling by count, and the alternate screen."""

    def reset(self) -> None:
        super().reset()
        self.history: deque[tuple[str, int, bool]] = deque(maxlen=HISTORY_ROWS)
        self.is_cut = False
        self.hidden: dict[int, Any] | None = None
        self._is_drawing = False

    def draw(self, data: str) -> None:
        if not (data.isascii() and data.isprintable()):
            # pyte gives up on the rest of a text at any other character with no width, such as an emoji's selector.
            data = "".join(each for each in data if wcwidth(each) > 0 or unicodedata.combining(each))
        self._is_drawing = True
        super().draw(data)
        self._is_drawing = False

    def linefeed(self) -> None:
        if self._is_drawing:
            self.buffer[self.cursor.y][_WRAPS] = Char("\\")
        super().linefeed()

    def index(self) -> None:
        top, bottom = self.margins or Margins(0, self.lines - 1)
        if self.cursor.y == bottom and top == 0 and self.hidden is None:
            self.is_cut |= len(self.history) == HISTORY_ROWS
            self.history.append(_rendered(self.buffer[0], self.columns))
        super().index()

    def scroll_up(self, count: int = 1) -> None:
        was_at, self.cursor.y = self.cursor.y, self.margins.bottom if self.margins else self.lines - 1
        for _ in range(min(count or 1, self.lines)):
            self.index()
        self.cursor.y = was_at

    def scroll_down(self, count: int = 1) -> None:
        was_at, self.cursor.y = self.cursor.y, self.margins.top if self.margins else 0
        for _ in range(min(count or 1, self.lines)):
            self.reverse_index()
        self.cursor.y = was_at

    def erase_in_line(self, how: int = 0, private: bool = False) -> None:
        super().erase_in_line(how, private)
        if how != 1:
            self.buffer[self.cursor.y].pop(_WRAPS, None)

    def erase_in_display(self, how: int = 0, *args: Any, **kwargs: Any) -> None:
        if how != 3:  # which erases the history alone
            super().erase_in_display(how)
        if self.hidden is None and (how > 1 or (how, self.cursor.x, self.cursor.y) == (0, 0, 0)):
            self.is_cut = how == 3 and bool(self.history) and self.history[-1][2]
            self.history.clear()

    def resize(self, lines: int | None = None, columns: int | None = None) -> None:
        """As a terminal does it: rows leave by the top only to keep the cursor in view, and none loses its end."""
        lines, columns = lines or self.lines, columns or self.columns
        self.margins = None
        if columns != self.columns:
            self._reflow(lines, columns)
            return
        if (excess := self.cursor.y + 1 - lines) > 0:
            self.scroll_up(excess)
            self.cursor.y -= excess
        for y in range(lines, self.lines):
            self.buffer.pop(y, None)
        self.lines = lines

    def _reflow(self, lines: int, columns: int) -> None:
        rows = [_rendered(self.buffer[y], self.columns) for y in range(self.lines)]
        while len(rows) > self.cursor.y + 1 and not rows[-1][0]:
            rows.pop()
        x, y, below = self.cursor.x, self.cursor.y, len(rows) - 1 - self.cursor.y
        self.buffer.clear()
        self.lines, self.columns, self.tabstops = lines, columns, set(range(8, columns, 8))
        self.cursor.x = self.cursor.y = 0
        for index, (text, _, wraps) in enumerate(rows):
            self.draw(text.ljust(x) if index == y else text)
            if not wraps and index < len(rows) - 1:
                self.carriage_return()
                self.linefeed()
        if below or x < len(rows[y][0]):
            self.cursor.x, self.cursor.y = min(x, columns - 1), max(self.cursor.y - below, 0)

    def set_mode(self, *modes: int, **kwargs: Any) -> None:
        if kwargs.get("private") and _ALTERNATE_MODES.intersection(modes) and self.hidden is None:
            self.save_cursor()
            self.hidden = dict(self.buffer)
            self.buffer.clear()
        super().set_mode(*modes, **kwargs)

    def reset_mode(self, *modes: int, **kwargs: Any) -> None:
        if kwargs.get("private") and _ALTERNATE_MODES.intersection(modes) and self.hidden is not None:
            self.buffer.clear()
            self.buffer.update(self.hidden)
            self.hidden = None
            self.restore_cursor()
        super().reset_mode(*modes, **kwargs)

    def save_cursor(self) -> None:
        self.savepoints.clear()  # a terminal keeps one, and pyte would keep them all
        super().save_cursor()
