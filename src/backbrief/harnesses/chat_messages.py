"""Makes events of the chat messages that an application appends."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from backbrief.core.conversations.calls import parts_of
from backbrief.harnesses.common_tools import tool_call, tool_result
from backbrief.harnesses.notices import notice
from backbrief.harnesses.values import as_name, as_record, as_records, as_text
from backbrief.schemas.conversation import Message
from backbrief.schemas.event import Event, Kind, Notice, Status

VERSION = 1

_HAVE_THEIR_OWN_EVENT = ("tool_use", "tool_result")
_REASONING = ("thinking", "redacted_thinking", "reasoning")
_MEDIA = ("image", "audio", "video", "file", "document")


def events_of(message: Message, *, named: bool = True) -> Iterator[Event]:
    """The events in one message. `named` puts the speaker's name first, to tell the agents of a team apart."""
    role, text = message["role"], _text(message.get("content")) or as_text(message.get("refusal"))
    for part in parts_of(message, "tool_result"):
        status = Status.FAILED if part.get("is_error") else Status.UNKNOWN
        yield tool_result(as_name(part.get("tool_use_id")), _text(part.get("content")), status)
    if role == "tool":
        yield tool_result(message.get("tool_call_id"), text, Status.UNKNOWN)
    elif text.strip() and role in ("user", "assistant"):
        speaker = f"{name}: " if named and (name := message.get("name")) else ""
        yield Event(kind=Kind.PROMPT if role == "user" else Kind.REPLY, text=speaker + text)
    elif text.strip():
        yield notice(Notice.CONTEXT, text)
    for call in message.get("tool_calls") or ():
        asked = as_record(call.get("function") or call.get("custom"))
        yield tool_call(asked.get("name"), asked.get("arguments", asked.get("input")), call.get("id"))
    for part in parts_of(message, "tool_use"):
        yield tool_call(part.get("name"), part.get("input"), as_name(part.get("id")))


def _text(content: object) -> str:
    return content if isinstance(content, str) else "\n".join(filter(None, map(_part_text, as_records(content))))


def _part_text(part: Mapping[str, Any]) -> str:
    kind = as_text(part.get("type"))
    if kind in _HAVE_THEIR_OWN_EVENT or kind in _REASONING:
        return ""
    if isinstance(text := part.get("text", part.get("refusal")), str):
        return text
    return f"({kind})" if any(word in kind for word in _MEDIA) else json.dumps(part, ensure_ascii=False)
