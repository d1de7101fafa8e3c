"""Makes events of what both of Droid's formats hold: the person's messages, and tool results."""

import re
from collections.abc import Iterator

from backbrief.harnesses.common_tools import exit_status, tool_result
from backbrief.harnesses.cursor_state import remember, take
from backbrief.harnesses.notices import notice
from backbrief.harnesses.tags import without
from backbrief.schemas.event import Action, Event, Kind, Notice, Status

TOOLS = {"Execute": "shell", "ExitSpecMode": "exit_plan_mode"}

_ATTACHED_FILE = re.compile(r"Contents of [^\n]{1,1000} \(lines \d")
_INTERRUPTION = re.compile(r"Request (cancelled|interrupted) by user")
_FAILED = re.compile(r"Error: Command failed \(exit code: (-?\d{1,10})\)\n?")
_EXITED = re.compile(r"\[Process exited with code (-?\d{1,10})\]")
_CANCELLED = re.compile(r"Error: [^\n]{0,40}(cancelled|interrupted) by (the )?user")


def user_events(text: str) -> Iterator[Event]:
    text = without(without(text, "system-reminder"), "system-notification").strip()
    if _ATTACHED_FILE.match(text):
        yield notice(Notice.CONTEXT, text)
    elif _INTERRUPTION.fullmatch(text):
        yield notice(Notice.INTERRUPTED, text)
    elif text:
        yield Event(kind=Kind.PROMPT, text=text)


class DroidResults:
    """Makes results. It remembers the shell calls, whose output alone does not show them to be such."""

    def __init__(self, commands: list[list[str]]) -> None:
        self._commands = commands  # the call's id, and the status that it has if it does not fail

    def expect(self, call_id: str, call: Event, *, in_background: bool) -> None:
        if call.action is Action.SHELL:
            remember(self._commands, call_id, Status.STARTED if in_background else Status.PASSED)

    def result(self, call_id: str, text: str, *, is_error: bool, exit_code: int | None = None) -> Event:
        command = take(self._commands, call_id)
        if command and (failed := _FAILED.match(text)):
            text, exit_code = text[failed.end() :], int(failed[1])
        output, _, last_line = text.rstrip().rpartition("\n")
        if command and (exited := _EXITED.fullmatch(last_line)):
            text, exit_code = output.rstrip(), int(exited[1])
        if exit_code is not None:
            status = exit_status(exit_code)
        elif _CANCELLED.match(text):
            status = Status.INTERRUPTED
        elif is_error or text.startswith(("Error: ", '{"success":false')):
            status = Status.FAILED
        else:
            status = Status(command[1]) if command else Status.PASSED
        return tool_result(call_id or None, text, status, 0 if command and status is Status.PASSED else exit_code)
