"""Lays a call out as one text, for a program that takes no roles and perhaps no schema."""

import json
import re

from backbrief.core.own_runs import PROMPT_OPENING
from backbrief.llm.provider import Call

_MENTION = re.compile(r"(?<![A-Za-z0-9])@")
_WIDE_AT = "＠"


def prompt_text(call: Call, *, with_system: bool = True, with_schema: bool = True) -> str:
    """Joins a call's parts under a fixed opening.

    The opening also keeps a session's text from standing first, where `/` or `!` would make it a command.
    """
    parts = [PROMPT_OPENING, call.system if with_system else ""]
    parts += [text if role == "user" else f"You answered:\n{text}" for role, text in call.messages]
    if with_schema and call.schema:
        parts.append(f"Reply with one JSON object and nothing else. Its schema:\n{json.dumps(call.schema)}")
    return "\n\n".join(filter(None, parts)) + "\n"


def without_mentions(text: str) -> str:
    """Disarms each `@path`, which would make an agent read that file, for an agent with no way to escape it."""
    return _MENTION.sub(_WIDE_AT, text)


def with_mentions(text: str) -> str:
    return text.replace(_WIDE_AT, "@")
