"""Turns an OpenCode session of any generation into events."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, pairwise
from typing import NamedTuple

from backbrief.harnesses.common_tools import provider_error, request
from backbrief.harnesses.files import Record
from backbrief.harnesses.notices import notice, skill_notice
from backbrief.harnesses.opencode.tools import tool_events
from backbrief.harnesses.values import as_count, as_int, as_name, as_record, as_records, as_text, as_time, joined_text
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import Event, Item, Kind, Notice, PassedOver, SessionInfo, UsageCall

_SILENT_PARTS = ("file", "step-start", "step-finish", "patch", "compaction", "subtask", "agent", "retry", "snapshot")
_SILENT_ROLES = ("idle", "system", "agent-switched", "model-switched", "location-switched")
_REASONING_APART_FROM = (1, 3, 16)


class OpenCodeMessage(NamedTuple):
    """A message and its parts. An empty record is one that could not be read."""

    info: Record
    parts: list[Record]


def session_items(session: Record, messages: Iterable[OpenCodeMessage]) -> Iterator[Item]:
    info = _info(session)
    yield info
    reverted_from = as_name(as_record(session.get("revert")).get("messageID"))
    inherited, rewound, interrupted = True, False, False
    last_response = end = OpenCodeMessage({}, [])
    for number, (message, following) in enumerate(pairwise(chain(messages, [end]))):
        message_id, created = as_name(message.info.get("id")) or str(number), _time(message.info, "created")
        # A fork begins with copies, under new ids, that keep their times.
        inherited &= bool(created and info.opened_at and created < info.opened_at) or not message.info
        rewound |= message_id == reverted_from
        seen: Counter[str] = Counter()
        for item in _message_items(message, info.subagent, is_last=following is end):
            if isinstance(item, Event):
                # Parts lose their ids in an upgrade, so an event is named by its place among its message's own.
                name = f"{item.call_id or item.notice or ''}:{item.kind}"
                seen[name] += 1
                item.native_id = f"{message_id}:{name}:{seen[name]}"
                item.call_id = item.call_id and f"{message_id}:{item.call_id}"
                item.response_id = message_id if message.info.get("role") == "assistant" else None
                item.at, item.inherited, item.rewound = item.at or created, inherited, rewound
                item.interjection |= item.kind is Kind.PROMPT and _was_at_work(last_response, created)
                was_interrupted, interrupted = interrupted, item.notice is Notice.INTERRUPTED
                if (was_interrupted and interrupted) or not (item.text.strip() or item.call_id or item.notice):
                    continue
            yield item
        if message.info.get("role") == "assistant":
            last_response = message
        if not inherited and as_record(message.info.get("tokens")):
            yield _usage(message.info, message_id, as_text(session.get("version")))


def _was_at_work(response: OpenCodeMessage, at: datetime | None) -> bool:
    """Whether a response was still running its tools at that time, so that its turn went on."""
    completed = _time(response.info, "completed")
    calls_tools = any(part.get("type") == "tool" for part in response.parts) and not response.info.get("error")
    return bool(calls_tools and at and completed and at < completed)


def _info(session: Record) -> SessionInfo:
    if not (session_id := as_name(session.get("id"))):
        raise UnreadableSourceError("is an OpenCode session with no id")
    parent = as_name(session.get("parentID"))
    return SessionInfo(
        native_id=session_id,
        subagent=parent is not None,
        parent_native_id=parent or as_name(session.get("fork_session_id")),
        title=as_name(session.get("title")),
        cwd=as_name(session.get("directory")),
        harness_version=as_name(session.get("version")),
        opened_at=_time(session, "created"),
        reports_usage=True,
    )


def _time(record: Record, name: str) -> datetime | None:
    return as_time(as_record(record.get("time")).get(name))


def _message_items(message: OpenCodeMessage, in_subagent: bool, *, is_last: bool) -> Iterator[Event | PassedOver]:
    info = message.info
    yield from (PassedOver("corrupt record") for record in (info, *message.parts) if not record)
    match info.get("role"):
        case "user":
            yield from _user_events(message, in_subagent)
        case "assistant":
            yield from _assistant_items(message, is_over=not is_last or _time(info, "completed") is not None)
            yield from _error(as_record(info.get("error")))
        case "shell":
            output = as_text(info.get("output")) or as_text(as_record(info.get("output")).get("output"))
            yield from (notice(Notice.USER_SHELL, text) for text in (as_text(info.get("command")), output) if text)
        case "skill":
            yield _skill(info)
        case "compaction":
            yield notice(Notice.COMPACTION, as_text(info.get("summary")))
        case "synthetic":
            yield notice(Notice.CONTEXT, as_text(info.get("text")))
        case "idle" if info.get("outcome") == "interrupted":
            yield notice(Notice.INTERRUPTED)
        case other if info and other not in _SILENT_ROLES:
            yield PassedOver("unknown record type")


def _user_events(message: OpenCodeMessage, in_subagent: bool) -> Iterator[Event]:
    texts = [part for part in message.parts if part.get("type") == "text" and not part.get("ignored")]
    typed = [part for part in texts if not part.get("synthetic")]
    if typed or "text" in message.info:
        text = joined_text(typed) or as_text(message.info.get("text"))
        yield request(text or "[attachment]", in_subagent=in_subagent)
    yield from (notice(Notice.CONTEXT, as_text(part.get("text"))) for part in texts if part.get("synthetic"))
    yield from map(_skill, as_records(message.info.get("skills")))


def _skill(record: Record) -> Event:
    return skill_notice(as_text(record.get("name")) or as_text(record.get("skill")))


def _assistant_items(message: OpenCodeMessage, *, is_over: bool) -> Iterator[Event | PassedOver]:
    if message.info.get("summary") is True:
        yield notice(Notice.COMPACTION, joined_text([part for part in message.parts if part.get("type") == "text"]))
        return
    results: list[Event] = []
    for index, part in enumerate(message.parts):
        if part.get("type") == "tool":
            for event in tool_events(part, index, is_over=is_over):
                if event.kind is not Kind.TOOL_CALL:
                    results.append(event)
                    continue
                # Calls can overlap: a result waits for as long as later calls began before it came.
                while results and not (event.at and results[0].at and event.at < results[0].at):
                    yield results.pop(0)
                yield event
        elif part.get("type") in ("text", "reasoning"):
            yield from results
            results.clear()
            yield _text_event(part)
        elif part and part.get("type") not in _SILENT_PARTS:
            yield PassedOver("unknown record type")
    yield from results


def _text_event(part: Record) -> Event:
    text = as_text(part.get("text"))
    if part.get("synthetic"):
        return notice(Notice.CONTEXT, text)
    return Event(kind=Kind.REPLY if part["type"] == "text" else Kind.REASONING, text=text, at=_time(part, "start"))


def _error(error: Record) -> Iterator[Event]:
    name = as_text(error.get("name")) or as_text(error.get("type"))
    text = as_text((as_record(error.get("data")) or error).get("message"))
    if error:
        yield notice(Notice.INTERRUPTED, text) if "abort" in name.lower() else provider_error(text, name)


def _usage(info: Record, message_id: str, version: str) -> UsageCall:
    tokens, model = info["tokens"], as_record(info.get("model"))
    cache = as_record(tokens.get("cache"))
    usage = UsageCall(
        call_id=message_id,
        at=_time(info, "created"),
        model=as_name(info.get("modelID")) or as_name(model.get("id")),
        provider=as_name(info.get("providerID")) or as_name(model.get("providerID")),
        input=as_count(tokens.get("input")),
        output=as_count(tokens.get("output")),
        cache_read=as_count(cache.get("read")),
        cache_write=as_count(cache.get("write")),
    )
    reasoning = as_count(tokens.get("reasoning"))
    uncounted = (as_int(tokens.get("total")) or 0) - usage.input - usage.output - usage.cache_read - usage.cache_write
    # The total, where it adds up, shows whether reasoning is inside the output. Else the release does.
    if uncounted == reasoning or (uncounted != 0 and _counts_reasoning_apart(version)):
        usage.output += reasoning
    return usage


def _counts_reasoning_apart(version: str) -> bool:
    release = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version)
    # Previews are numbered 0.0.0 and local builds not at all: both are taken as recent.
    return release is None or release[0] == "0.0.0" or tuple(map(int, release.groups())) >= _REASONING_APART_FROM
