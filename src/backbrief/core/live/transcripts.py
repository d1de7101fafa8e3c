"""Reads the end of a growing transcript with no model."""

from collections.abc import Sequence

from backbrief.core.live.snapshot import last_lines
from backbrief.core.live.status import Status, fitted
from backbrief.core.text import one_line
from backbrief.schemas.event import Entry, Kind, Notice
from backbrief.schemas.live import State

_ENTRY_CHARS = 400
_FAULTS = (Notice.API_ERROR, Notice.USAGE_LIMIT)
_TELLING = (None, *_FAULTS, Notice.TASK, Notice.INTERRUPTED, Notice.RECAP)
_QUESTION_TOOLS = ("AskUserQuestion", "ExitPlanMode", "request_user_input", "ask_user")
_SPEAKERS = {Kind.PROMPT: "user", Kind.REPLY: "agent", Kind.REASONING: "agent thinks", Kind.TOOL_CALL: "agent calls"}


def telling(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.notice in _TELLING and (entry.text or entry.notice is not Notice.RECAP)]


def transcript_text(entries: Sequence[Entry]) -> str:
    return last_lines("\n".join(f"{_label(entry)}: {one_line(entry.text, _ENTRY_CHARS)}" for entry in entries))


def read_transcript(entries: Sequence[Entry]) -> Status:
    """A transcript shows a call that waits for permission just as it shows one that runs."""
    last = entries[-1]
    if last.notice is Notice.RECAP:
        return Status(State.IDLE, fitted(last.text), line_by="recap")
    if last.notice in _FAULTS:
        return Status(State.ERROR, fitted(last.text))
    if last.notice is Notice.INTERRUPTED:
        return Status(State.IDLE, "Interrupted")
    if last.kind is Kind.REPLY:
        return Status(State.IDLE, fitted(last.text))
    answered = {entry.call_id for entry in entries if entry.kind is Kind.TOOL_RESULT}
    if call := next((entry for entry in reversed(_last_turn(entries)) if _is_open(entry, answered)), None):
        if call.tool in _QUESTION_TOOLS:
            return Status(State.PERMISSION, "Waits for your answer")
        return Status(State.WORKING, _subject(call))
    subject = next((each for each in reversed(entries) if each.kind not in (Kind.TOOL_RESULT, Kind.REASONING)), last)
    return Status(State.THINKING, _subject(subject))


def _last_turn(entries: Sequence[Entry]) -> Sequence[Entry]:
    return entries[max((index for index, entry in enumerate(entries) if entry.kind is Kind.PROMPT), default=0) :]


def _is_open(entry: Entry, answered: set[str | None]) -> bool:
    return entry.kind is Kind.TOOL_CALL and entry.call_id not in answered


def _subject(entry: Entry) -> str:
    if entry.kind is not Kind.TOOL_CALL:
        return fitted(entry.text)
    paths = ", ".join((*(edit.path for edit in entry.edits), *entry.paths))
    return fitted(f"{entry.tool}: {paths or entry.text}")


def _label(entry: Entry) -> str:
    if entry.kind is Kind.TOOL_RESULT:
        return f"result ({entry.status or 'unknown'})"
    return " ".join(filter(None, (_SPEAKERS.get(entry.kind), entry.tool, entry.notice)))
