"""What both Kimi formats have in common: their parts, and the sentences with which a result says how it ended."""

import re
from collections.abc import Iterator

from backbrief.harnesses.common_tools import tool_result
from backbrief.harnesses.files import Record
from backbrief.harnesses.interjections import interjections, words_after
from backbrief.harnesses.values import as_text
from backbrief.schemas.event import Action, Event, Kind, Status

_EDGE_CHARS = 500
_EXIT_CODE = re.compile(r"Command failed with exit code: (-?\d{1,10})\.")
_REFUSAL = re.compile(r'Tool "[^"]*" was (?:not run|denied)|The tool call is rejected')
_BACKGROUND = re.compile(r"^task_id: .*?^status: (?:running|starting|created)", re.MULTILINE | re.DOTALL)
_AGENT = re.compile(r"^agent_id: ([\w-]+)", re.MULTILINE)


def part_events(part: Record) -> Iterator[Event]:
    for kind, name in ((Kind.REASONING, "think"), (Kind.REPLY, "text")):
        if part.get("type") == name:
            yield Event(kind=kind, text=as_text(part.get(name)))


def refusal_words(result: Event) -> Iterator[Event]:
    """What the person typed when declining the call."""
    if result.status is Status.REFUSED:
        for opening in ("the user rejected the approval request. Reason:", "by the user. User feedback:"):
            yield from interjections(words_after(opening, result.text, " Try a different approach —"), result.call_id)


def call_result(call_id: str | None, action: str | None, text: str, *, failed: bool, session_id: str) -> Event:
    head, tail = text[:_EDGE_CHARS], text[-_EDGE_CHARS:]
    if not failed:
        started = action in (Action.SHELL, Action.DELEGATE) and _BACKGROUND.search(head)
        result = tool_result(call_id, text, Status.STARTED if started else Status.PASSED)
    elif codes := _EXIT_CODE.findall(tail):
        result = tool_result(call_id, text, Status.FAILED, int(codes[-1]))
    elif _REFUSAL.match(head):
        result = tool_result(call_id, text, Status.REFUSED)
    else:
        result = tool_result(call_id, text, Status.INTERRUPTED if "Interrupted by user" in tail else Status.FAILED)
    if action == Action.DELEGATE and (agent := _AGENT.search(head)):
        result.subagent = f"{session_id}:{agent[1]}"
    return result
