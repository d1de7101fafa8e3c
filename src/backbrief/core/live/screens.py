"""Reads a snapshot of a terminal with no model."""

import re

from backbrief.core.live.status_line import StatusLine, fit_line
from backbrief.schemas.live import State

_FRAME = " " + "".join(map(chr, range(0x2500, 0x25A0)))  # box drawing and blocks
_BULLET = re.compile(r"^[^\w\"'(\[./~$]+")
_RECAP = re.compile(r"\s*※\s*recap:\s*(.*)", re.IGNORECASE)
_RECAP_HINT = "(disable recaps in /config)"
_WORK = re.compile(r"\s*[⏺●⎿]")
_INPUT = re.compile(r"[>❯›](?: |$)")
_SHELL_PROMPT = re.compile(r"(?:\S{0,120}(?: \S{1,80}){0,3} ?[$#]|\S{1,120} \S{1,80} %|%|>>>|➜ .{0,120})$")
_FOOTER = re.compile(r"\? for shortcuts|shift\+tab|context left|^[✻✢✳✶✽] \w+ for \d|^⏵", re.IGNORECASE)
_BUSY = re.compile(r"(?:esc|ctrl\+c) to (?:interrupt|stop)|\(esc to cancel, \d|^[✻✢✳✶✽] \w+…", re.IGNORECASE)
_THINKING = re.compile(r"\b(?:thinking|reasoning|pondering)\b", re.IGNORECASE)
_ASKS = re.compile(
    r"\b(?:do you (?:want|trust|approve|allow)|would you like to|allow|approve|apply this change|proceed|run this)\b"
    r".{0,200}\?|(?:needs|requires|waiting for) (?:your |user )?(?:approval|permission|confirmation)",
    re.IGNORECASE,
)
_CONSENT = re.compile(r"\W{0,4}(?:\d[.)] )?(?:yes|allow|approve|accept)\b", re.IGNORECASE)
_OPTION = re.compile(r"\W{0,4}(?:\d[.)] |(?:no|deny|reject)\b)", re.IGNORECASE)
_WAITS = re.compile(
    r"(?:[\[(]y(?:es)?/no?(?:/[^\s)]{1,20}){0,5}[\])]|\(y\)es/\(n\)o.{0,80}:)\s*[:?>]?$"
    r"|\bpass(?:word|phrase)(?: for .{1,120})?:$",
    re.IGNORECASE,
)
_ERROR = re.compile(
    r"^(?:[\w.]{0,60}(?:Error|Exception)(?::|$)|(?i:error|fatal|panic)(?:\[\w+\])?:|ERROR\b|FAIL(?:ED)?\b|npm ERR!)"
    r"|API Error|(?i:(?:usage|rate) limit (?:reached|exceeded)|hit your (?:usage )?limit)|\b[1-9]\d{0,5} failed\b"
    r"|: (?:command not found|No such file or directory|Permission denied)$|Segmentation fault|^make.{0,6}: \*\*\*"
)
_TAIL_LINES = 14
_FOOTER_LINES = 3
_LINE_CHARS = 1_000


def read_screen(text: str, *, is_paused: bool) -> StatusLine:
    rows = text.split("\n")
    tail = _content(rows)[-_TAIL_LINES:]
    if question := _question(tail):
        return StatusLine(State.PERMISSION, fit_line(question))
    busy = next((line for line in reversed(tail[-6:]) if _BUSY.search(line)), None)
    output = _output_lines(tail)
    last = _BULLET.sub("", output[-1]) if output else ""
    if not busy and (recap := _recap(rows, is_paused)):
        return StatusLine(State.IDLE, fit_line(recap), line_by="recap")
    if busy or not is_paused:
        thinks = _THINKING.search(busy) if busy else _THINKING.match(last)
        return StatusLine(State.THINKING if thinks else State.WORKING, fit_line(last))
    if error := _error(output):
        return StatusLine(State.ERROR, fit_line(error))
    return StatusLine(State.THINKING if _THINKING.match(last) and last[-1] in ".…" else State.IDLE, fit_line(last))


def _content(rows: list[str]) -> list[str]:
    return [line for row in rows if (line := row.strip(_FRAME)[:_LINE_CHARS])]


def _output_lines(lines: list[str]) -> list[str]:
    """Drops an agent's input box and what stands below it, or a shell's prompt."""
    box = next((i for i in reversed(range(len(lines))[-_FOOTER_LINES - 1 :]) if _INPUT.match(lines[i])), None)
    if box is not None and not any(_WORK.match(line) or _ERROR.search(line) for line in lines[box + 1 :]):
        lines = lines[:box]
    output = [line for line in lines if not (_FOOTER.search(line) or _BUSY.search(line))]
    while output and _SHELL_PROMPT.match(output[-1]):
        output.pop()
    return [line for line in output if re.search(r"\w", line)]


def _question(tail: list[str]) -> str | None:
    """Finds a question that still waits: little but its choices may follow it."""
    if tail and _WAITS.search(tail[-1]):
        return tail[-1]
    for index in reversed(range(len(tail))):
        after = tail[index + 1 :]
        if _ASKS.search(tail[index]) and not _OPTION.match(tail[index]) and any(map(_CONSENT.match, after)):
            last_choice = max(i for i, line in enumerate(after) if _OPTION.match(line) or _CONSENT.match(line))
            rest = after[last_choice + 1 :]
            is_hint = all(re.search(r"\b(?:esc|enter|tab|ctrl|waiting)\b", line, re.IGNORECASE) for line in rest)
            return _BULLET.sub("", tail[index]) if is_hint and not any("interrupt" in line for line in rest) else None
    return None


def _error(output: list[str]) -> str | None:
    """Finds an error in the last line, or in the one before it if nothing new began in between."""
    for line in reversed(output[-2:]):
        if _ERROR.search(bare := _BULLET.sub("", line)):
            return bare
        if _WORK.match(line) or line.startswith("$ ") or re.search(r"\b(?:passed|ok|done|success)", line, re.I):
            break
    return None


def _recap(rows: list[str], is_paused: bool) -> str | None:
    """Finds the latest complete recap, unless work has followed it."""
    end = len(rows)
    for start in reversed(range(len(rows))):
        if not (opening := _RECAP.match(rows[start])):
            continue
        stop = start + 1
        while stop < end and rows[stop].startswith("  ") and rows[stop].strip(_FRAME) and not _is_chrome(rows[stop]):
            stop += 1
        recap = " ".join(" ".join((opening[1], *rows[start + 1 : stop])).split())
        if _output_lines(_content(rows[stop:end])):
            return None
        if _RECAP_HINT in recap or stop < end or (is_paused and recap.endswith((".", "!", "?", "。"))):
            return recap.partition(_RECAP_HINT)[0].strip() or None
        end = start
    return None


def _is_chrome(row: str) -> bool:
    return bool(_WORK.match(row) or _INPUT.match(row.strip()) or _FOOTER.search(row.strip()))
