"""Tells a file of Pi's own from one of OpenClaw, which is built on Pi and writes the same entries."""

import re
from pathlib import Path

from backbrief.harnesses.files import Record, Sample
from backbrief.harnesses.values import as_record, as_text, joined_text

_FILE_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\dZ-]+_")
_OPENCLAW_FOLDERS = {"openclaw", ".openclaw", ".clawdbot", ".moltbot"}
_OPENCLAW_TOOLS = ("exec", "process", "sessions_spawn", "sessions_send", "memory_search")
_LABELS = ("customType", "provider", "agent", "id")


def has_entries(sample: Sample) -> bool:
    """Whether a file has Pi's header or, having lost it, messages that are Pi's by their fields or the file's name."""
    is_named_by_pi = bool(_FILE_NAME.match(sample.path.name))
    return any(
        (record.get("type") == "session" and record.keys() >= {"id", "timestamp", "cwd"})
        or (record.get("type") == "message" and "parentId" in record and _is_pis(record.get("message"), is_named_by_pi))
        for record in sample.records
    )


def is_openclaws(sample: Sample) -> bool:
    return _lies_in_openclaw(sample.path.absolute()) or any(map(_names_openclaw, sample.records))


def _is_pis(message: object, is_named_by_pi: bool) -> bool:
    fields = as_record(message).keys()
    return "role" in fields and (is_named_by_pi or not fields.isdisjoint(("timestamp", "provider", "toolCallId")))


def _lies_in_openclaw(path: Path) -> bool:
    return path.match("agents/*/sessions/*") or path.parent.name in _OPENCLAW_FOLDERS


def _names_openclaw(record: Record) -> bool:
    message = as_record(record.get("message"))
    folder = as_text(record.get("cwd")).replace("\\", "/")
    return (
        "__openclaw" in message
        or "/.openclaw/workspace" in folder
        or record.get("customType") == "model-snapshot"
        or any(as_text(each.get(name)).startswith("openclaw") for each in (record, message) for name in _LABELS)
        or message.get("toolName") in _OPENCLAW_TOOLS
        or (message.get("role") == "user" and "(untrusted metadata):\n" in joined_text(message.get("content"))[:200])
    )
