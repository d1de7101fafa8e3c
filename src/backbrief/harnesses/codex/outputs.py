"""Reads a call's status out of its output. Codex writes no error flag, and each tool has a header of its own."""

import re
from dataclasses import dataclass

from backbrief.harnesses.common_tools import exit_status
from backbrief.harnesses.values import as_int, as_record, as_text, decoded
from backbrief.schemas.event import Status

_HEADER_OPENINGS = ("Chunk ID:", "Wall time", "Exit code:", "Script ")
_EXIT = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})\b", re.MULTILINE)
_RUNNING = re.compile(r"^(?:Process running with session|Script running with cell) ID:? ([\w-]{1,100})", re.MULTILINE)
_SANDBOX_EXIT = re.compile(r"exit code: (-?\d{1,10})\b")
_OPENINGS = {
    Status.PASSED: ("Script completed", "Success. Updated the following files"),
    Status.FAILED: (
        "Script failed",
        "failed in sandbox",
        "exec_command failed",
        "write_stdin failed",
        "execution error",
        "apply_patch verification failed",
    ),
    Status.NOT_RUN: ("failed to parse function arguments", "unsupported call"),
    Status.REFUSED: (
        "patch rejected",
        "exec command rejected",
        "approval policy is",
    ),
    Status.INTERRUPTED: ("aborted", "Script terminated"),
}


@dataclass(slots=True)
class ParsedOutput:
    text: str
    status: Status = Status.UNKNOWN
    exit_code: int | None = None
    process: str = ""
    """The id of the process or script that is still running."""
    has_ended: bool = False
    """A header says that the process or script is over."""


def parse_output(output: str) -> ParsedOutput:
    wrapped = as_record(decoded(output)) if output.startswith("{") else {}
    if (code := as_int(as_record(wrapped.get("metadata")).get("exit_code"))) is not None:
        return ParsedOutput(as_text(wrapped.get("output")), exit_status(code), code)
    if output.startswith("Command: "):
        # The command is repeated whole, and may hold the words of a header.
        output = output[output.find("\nChunk ID: ") + 1 :]
    if not output.startswith(_HEADER_OPENINGS):
        return _by_opening(output, output)
    parsed = _by_header(output)
    # A patch given to the shell tool runs no process, and its own header follows the shell tool's.
    return _by_header(parsed.text) if parsed.status is Status.UNKNOWN and _EXIT.match(parsed.text) else parsed


def _by_header(output: str) -> ParsedOutput:
    header, _, body = output.partition("\nOutput:")
    body = body.lstrip("\n")
    if exited := _EXIT.search(header):
        return ParsedOutput(body, exit_status(int(exited[1])), int(exited[1]), has_ended=True)
    if running := _RUNNING.search(header):
        return ParsedOutput(body, Status.STARTED, process=running[1])
    if header.startswith("Wall time") and "\naborted" in header:
        return ParsedOutput(output, Status.INTERRUPTED)
    return _by_opening(header, body or output)


def _by_opening(opening: str, text: str) -> ParsedOutput:
    status = next((status for status, words in _OPENINGS.items() if opening.startswith(words)), Status.UNKNOWN)
    exited = _SANDBOX_EXIT.search(opening, 0, 200) if opening.startswith("failed in sandbox") else None
    return ParsedOutput(text, status, int(exited[1]) if exited else None, has_ended=opening.startswith("Script "))
