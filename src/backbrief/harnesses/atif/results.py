"""Tells how a call ended. ATIF has no field for that, so it rests on what each source harness leaves in a result."""

import re

from backbrief.harnesses.common_tools import exit_status, tool_result
from backbrief.harnesses.files import Record
from backbrief.harnesses.values import as_count, as_int, as_record, as_text, decoded, joined_text
from backbrief.schemas.event import Action, Event, Status

_EXIT_LINE = re.compile(
    r"^(?:\[exit_code\] |\[Command finished with exit code |\[The command completed with exit code )(-?\d{1,9})\b",
    re.MULTILINE,
)
_EXIT_HEADER = re.compile(
    r"(?:<returncode>|Exit code:? |Chunk ID: \w+\nWall time: [\d.]+ seconds\nProcess exited with code )(-?\d{1,9})\b"
)
_EDIT_DONE = re.compile(r"File created successfully|The file .{1,1000}? has been (?:edited|updated)|Success\. Updated")
_TIMEOUT = re.compile(r"timed out after [\d.]{1,20} seconds$")


def call_result(call: Event, result: Record, step_extra: Record) -> Event:
    text = joined_text(result.get("content"))
    wrapped = as_record(decoded(text)) if call.action in (Action.SHELL, Action.EDIT) else {}
    if (exit_code := as_int(wrapped.get("returncode"))) is not None:
        return _mini_swe_result(call, wrapped, exit_code)
    if (exit_code := as_int(as_record(wrapped.get("metadata")).get("exit_code"))) is not None:
        return tool_result(call.call_id, as_text(wrapped.get("output")), exit_status(exit_code), exit_code)

    exit_code = _exit_code(text) if call.action is Action.SHELL else None
    is_error = (step_extra | as_record(result.get("extra"))).get("tool_result_is_error")
    if is_error is True or (call.action is Action.EDIT and text.startswith("ERROR")):
        status = Status.FAILED
    elif call.action is Action.SHELL and text.startswith("Command running in background"):
        status = Status.STARTED
    elif exit_code == -1:
        # OpenHands gives this for a command that it has stopped waiting for.
        status, exit_code = Status.STARTED, None
    elif exit_code is None and (is_error is False or (call.action is Action.EDIT and _EDIT_DONE.match(text))):
        status = Status.PASSED
    else:
        status = exit_status(exit_code)
    return tool_result(call.call_id, text, status, exit_code)


def _exit_code(text: str) -> int | None:
    if header := _EXIT_HEADER.match(text):
        return int(header[1])
    codes = _EXIT_LINE.findall(text)
    return int(codes[-1]) if codes else None


def _mini_swe_result(call: Event, wrapped: Record, exit_code: int) -> Event:
    output = as_text(wrapped.get("output"))
    if "output_head" in wrapped:
        gap = f"[… {as_count(wrapped.get('elided_chars')):,} characters left out by the harness …]"
        output = "\n".join((as_text(wrapped["output_head"]), gap, as_text(wrapped.get("output_tail"))))
    problem = as_text(wrapped.get("exception_info"))
    if not problem:
        return tool_result(call.call_id, output, exit_status(exit_code), exit_code)
    status = Status.NOT_RUN if problem == "action was not executed" else Status.FAILED
    if timeout := _TIMEOUT.search(problem):
        # The message quotes the whole command, whose own words would pass for output.
        problem = f"The command {timeout[0]}."
    return tool_result(call.call_id, f"{output}\n{problem}".lstrip("\n"), status)
