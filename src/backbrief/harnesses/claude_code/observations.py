"""Reads a tool-use hook's event as the call and the result that the transcript would show."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from backbrief.harnesses.claude_code.tools import ClaudeTools
from backbrief.harnesses.cursor_state import as_id
from backbrief.harnesses.files import Record
from backbrief.harnesses.values import as_name, as_record, as_text
from backbrief.schemas.event import OBSERVED, Item, SessionInfo


def observe(event: Record, at: datetime) -> Iterator[Item]:
    session, agent = as_text(event.get("session_id")), as_id(event.get("agent_id"))
    info = SessionInfo(native_id=session, cwd=as_name(event.get("cwd")), mode=OBSERVED)
    if agent:
        info.native_id, info.scope, info.subagent, info.parent_native_id = f"agent-{agent}", session, True, session
    yield info
    call_id = as_id(event.get("tool_use_id")) or at.isoformat()
    failed = event.get("hook_event_name") == "PostToolUseFailure"
    response = event.get("tool_response")
    details = {"interrupted": event.get("is_interrupt")} if failed else as_record(response)
    result = {
        "tool_use_id": call_id,
        "content": event.get("error") if failed else _output(response),
        "is_error": failed,
    }
    tools = ClaudeTools(Path(os.devnull), [], [])
    call = tools.call({"id": call_id, "name": event.get("tool_name"), "input": event.get("tool_input")})
    for index, seen in enumerate((call, *tools.results(result, {"toolUseResult": details}))):
        seen.at, seen.native_id = at, f"hook:{call_id}:{index}"
        yield seen


def _output(response: object) -> object:
    """What a command printed or a tool answered. A file tool's response repeats the whole file, and is left out."""
    if not isinstance(response, dict):
        return response
    return "\n".join(filter(None, (as_text(response.get(stream)) for stream in ("stdout", "stderr"))))
