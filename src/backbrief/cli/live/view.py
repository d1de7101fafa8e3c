"""Draws the list of running processes, down to a width of about 24 columns."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import Console, Group
from rich.text import Text

from backbrief.core.text import one_line, printable
from backbrief.schemas.live import LiveProcess, State

_MARKS = {
    State.PERMISSION: ("?", "bold yellow"),
    State.ERROR: ("!", "bold red"),
    State.IDLE: ("·", "green"),
    State.THINKING: ("…", "cyan"),
    State.WORKING: (">", "cyan"),
}
_EMPTY = "Nothing is running. Start an agent with `backbrief run -- COMMAND`, or watch tmux with `live --tmux`."
_INDENT = "  "


def view(
    processes: Sequence[LiveProcess], now: datetime, width: int, height: int | None = None, trouble: str | None = None
) -> Group:
    """Draws the processes. Those that do not fit the height are counted at the bottom."""
    console, has_hosts = Console(width=width), len({process.host for process in processes}) > 1
    rows = list(Text(printable(trouble), "red").wrap(console, width)) if trouble else []
    for index, process in enumerate(processes):
        block = _block(process, now, console, has_hosts)
        left = len(processes) - index
        if height and len(rows) + len(block) + (left > 1) > height:
            rows.append(Text(f"and {left} more", "dim"))
            break
        rows += block
    return Group(*(rows or [Text(_EMPTY)]))


def _block(process: LiveProcess, now: datetime, console: Console, has_hosts: bool) -> list[Text]:
    mark, style = _MARKS[process.state]
    name = " ".join(
        filter(None, (process.project, process.program, process.place, process.host if has_hosts else None))
    )
    by = process.state_by if process.state_by == process.line_by else f"{process.state_by}, {process.line_by}"
    rows = [
        Text.assemble((f"{mark} ", style), (one_line(printable(name)), "bold")),
        Text.assemble(
            _INDENT, (process.state, style), (f" {_age((now - process.since).total_seconds())} ({by})", "dim")
        ),
    ]
    if process.line:
        wrapped = Text(one_line(printable(process.line))).wrap(console, max(console.width - len(_INDENT), 1))
        rows += (Text(_INDENT + row.plain.rstrip()) for row in wrapped)
    for row in rows:
        row.truncate(console.width, overflow="ellipsis")
    return rows


def _age(seconds: float) -> str:
    size, unit = (3600, "h") if seconds >= 3600 else (60, "m") if seconds >= 60 else (1, "s")
    return f"{max(seconds, 0) // size:.0f}{unit}"
