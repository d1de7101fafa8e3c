"""Hermes messages in one shape, whether they come from the database or from a file."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from backbrief.core.hashing import hash64
from backbrief.harnesses.files import Record
from backbrief.harnesses.values import as_name, as_records, as_text, as_time, decoded, joined_text

_PARTS_PREFIX = "\0json:"
_SUMMARY_STARTS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")
_SUMMARY_END = re.compile(r"--- END OF CONTEXT SUMMARY.*")
_PRIOR_CONTEXT_END = re.compile(r"\[END OF PRIOR CONTEXT.*")
_STEERING = re.compile(r"^\[OUT-OF-BAND USER MESSAGE[^\]\n]{0,300}\]", re.MULTILINE)
_STEERING_END = "[/OUT-OF-BAND USER MESSAGE]"
_INLINE_DATA = re.compile(r"data:[\w.+/-]{1,100};base64,[A-Za-z0-9+/=]*")


@dataclass(frozen=True, kw_only=True)
class HermesMessage:
    role: str
    text: str
    summary: str
    """A compaction's summary that was written into this message. It is no part of `text`."""
    reasoning: str
    calls: list[Record]
    call_id: str | None
    tool: str | None
    at: datetime | None
    compacted: bool
    undone: bool

    @property
    def tool_id(self) -> str | None:
        """The id of the call that it answers, or of the first that it makes."""
        return self.call_id or (call_id_of(self.calls[0]) if self.calls else None)

    @cached_property
    def signature(self) -> int:
        """A digest shared by a message and its copies, whose arguments and output may have been cut short."""
        return hash64(self.role, self.tool_id or self.text)


def parse(row: Record) -> HermesMessage:
    role = as_text(row.get("role"))
    text = _content_text(row.get("content"))
    if role == "assistant" and not text:
        text = "\n".join(
            joined_text(item.get("content")) for item in as_records(decoded(row.get("codex_message_items")))
        )
    summary, text = ("", text) if role == "tool" else _split_summary(text)
    return HermesMessage(
        role=role,
        text=without_inline_data(text).strip(),
        summary=summary.strip(),
        reasoning=as_text(row.get("reasoning")) or as_text(row.get("reasoning_content")),
        calls=as_records(decoded(row.get("tool_calls"))),
        call_id=as_name(row.get("tool_call_id")),
        tool=as_name(row.get("tool_name")) or as_name(row.get("name")),
        at=as_time(row.get("timestamp")),
        compacted=bool(row.get("compacted")),
        undone=row.get("active") == 0 and not row.get("compacted"),
    )


def call_id_of(call: Record) -> str | None:
    return as_name(call.get("id")) or as_name(call.get("call_id"))


def split_steering(text: str) -> tuple[str, list[str]]:
    """What stands before the `/steer` messages that Hermes puts at the end of a text, and those messages."""
    if not text.endswith(_STEERING_END):
        return text, []
    before, *blocks = _STEERING.split(text)
    return before.strip(), [block.strip().removesuffix(_STEERING_END).strip() for block in blocks]


def without_inline_data(text: str) -> str:
    return _INLINE_DATA.sub("[image]", text)


def _content_text(content: object) -> str:
    if isinstance(content, bytes):
        content = content.decode(errors="replace")
    if isinstance(content, str) and content.startswith(_PARTS_PREFIX):
        content = decoded(content.removeprefix(_PARTS_PREFIX))
    if isinstance(content, dict):
        content = content.get("content")
    return joined_text(content) or ("[image]" if as_records(content) else "")


def _split_summary(text: str) -> tuple[str, str]:
    if text.startswith(_SUMMARY_STARTS):
        summary, *own_text = _SUMMARY_END.split(text, maxsplit=1)
        return summary, "".join(own_text)
    if text.startswith("[PRIOR CONTEXT"):
        before, *after = _PRIOR_CONTEXT_END.split(text, maxsplit=1)
        return (_SUMMARY_END.sub("", after[0]), before.partition("\n")[2]) if after else (text, "")
    return "", text
