"""Amp: one JSON document a thread, rewritten whole."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from backbrief.harnesses.base import Harness
from backbrief.harnesses.common_tools import exit_status, provider_error, request, tool_call, tool_result
from backbrief.harnesses.files import Record, Sample, read_document
from backbrief.harnesses.interjections import interjections
from backbrief.harnesses.notices import notice
from backbrief.harnesses.values import (
    arguments_text,
    as_count,
    as_int,
    as_name,
    as_record,
    as_records,
    as_text,
    as_time,
    joined_text,
)
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import (
    Action,
    Cursor,
    Event,
    Item,
    Kind,
    Notice,
    PassedOver,
    SessionInfo,
    Status,
    UsageCall,
)

_UNFINISHED = ("in-progress", "queued", "blocked-on-user", "cancellation-requested")
_FAILURES = {"error": Status.FAILED, "cancelled": Status.INTERRUPTED, "rejected-by-user": Status.REFUSED}
_SILENT_BLOCKS = ("text", "image", "redacted_thinking")


def _usual_places() -> list[Path]:
    return [Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "amp" / "threads"]


def _recognises(sample: Sample) -> bool:
    return as_text(sample.document.get("id")).startswith("T-") and isinstance(sample.document.get("messages"), list)


def _read(path: Path, _cursor: Cursor) -> Iterator[Item]:
    thread = as_record(read_document(path))
    info = _session(thread)
    yield info
    messages = as_records(thread.get("messages"))
    actions: dict[str | None, Action | None] = {}
    for position, message in enumerate(messages):
        if message.get("role") not in ("user", "assistant", "info"):
            yield PassedOver("unknown record type")
        elif as_record(message.get("state")).get("type") != "streaming" or message is not messages[-1]:
            yield from _message(message, position, actions, info.subagent)


def _session(thread: Record) -> SessionInfo:
    if not (thread_id := as_name(thread.get("id"))):
        raise UnreadableSourceError("is an Amp thread with no id")
    environment = as_record(as_record(thread.get("env")).get("initial"))
    tree = next(iter(as_records(environment.get("trees"))), {})
    repository, platform = as_record(tree.get("repository")), as_record(environment.get("platform"))
    client = as_text(platform.get("client"))
    traces = as_records(as_record(thread.get("meta")).get("traces"))
    parent = as_name(thread.get("mainThreadID"))
    return SessionInfo(
        native_id=thread_id,
        subagent=parent is not None,
        parent_native_id=parent,
        title=as_name(thread.get("title")),
        cwd=_folder(as_text(tree.get("uri"))),
        branch=as_text(repository.get("ref")).removeprefix("refs/heads/") or None,
        remote=as_name(repository.get("url")),
        harness_version=as_name(platform.get("clientVersion")),
        mode=("headless" if "Execute Mode" in client else "interactive") if client else None,
        opened_at=as_time(thread.get("created")),
        closed_at=max(filter(None, (as_time(trace.get("endTime")) for trace in traces)), default=None),
    )


def _folder(uri: str) -> str | None:
    if not uri.startswith("file:///"):
        return None
    path = unquote(uri.removeprefix("file://"))
    has_drive_letter = path[2:3] == ":"
    return path[1:] if has_drive_letter else path


def _message(
    message: Record, position: int, actions: dict[str | None, Action | None], in_subagent: bool
) -> Iterator[Item]:
    usage = as_record(message.get("usage"))
    at = as_time(as_record(message.get("meta")).get("sentAt") or usage.get("timestamp"))
    number = as_int(message.get("messageId"))
    # Editing a prompt cuts the thread there and its numbers can be given again, so the time is part of the id.
    message_id = f"{position if number is None else number}@{at.timestamp() if at else ''}"
    for index, item in enumerate(_content(message, actions, in_subagent)):
        if isinstance(item, Event):
            if not (item.text.strip() or item.call_id or item.notice):
                continue
            item.at = at
            item.native_id = f"{item.call_id}:{item.kind}" if item.call_id else f"{message_id}:{index}"
            item.response_id = message_id if message["role"] == "assistant" else None
        yield item
    if usage:
        yield UsageCall(
            call_id=message_id,
            at=at,
            model=as_name(usage.get("model")),
            provider="amp",
            input=as_count(usage.get("inputTokens")),
            output=as_count(usage.get("outputTokens")),
            cache_read=as_count(usage.get("cacheReadInputTokens")),
            cache_write=as_count(usage.get("cacheCreationInputTokens")),
        )


def _content(
    message: Record, actions: dict[str | None, Action | None], in_subagent: bool
) -> Iterator[Event | PassedOver]:
    role, text = message["role"], joined_text(message.get("content"))
    if role != "assistant" and text.strip():
        steers = as_record(message.get("meta")).get("steer") is True
        yield request(text, in_subagent=in_subagent, in_turn=steers) if role == "user" else notice(Notice.CONTEXT, text)
    for block in as_records(message.get("content")):
        match block.get("type"):
            case "text" if role == "assistant":
                yield Event(kind=Kind.REPLY, text=as_text(block.get("text")))
            case "thinking":
                yield Event(kind=Kind.REASONING, text=as_text(block.get("thinking")))
            case "tool_use":
                call = tool_call(block.get("name"), block.get("input"), as_name(block.get("id")))
                actions[call.call_id] = call.action
                yield call
            case "tool_result":
                call_id = as_name(block.get("toolUseID"))
                yield from _result(call_id, actions.get(call_id), as_record(block.get("run")))
                yield from interjections([as_text(as_record(block.get("userInput")).get("denyFeedback"))], call_id)
            case "summary":
                yield notice(Notice.COMPACTION, as_text(as_record(block.get("summary")).get("summary")))
            case other if other not in _SILENT_BLOCKS:
                yield PassedOver("unknown record type")
    yield from _ending(as_record(message.get("state")))


def _ending(state: Record) -> Iterator[Event]:
    if state.get("type") == "cancelled":
        yield notice(Notice.INTERRUPTED)
    elif state.get("type") == "error":
        yield provider_error(as_text(as_record(state.get("error")).get("message")))


def _result(call_id: str | None, action: Action | None, run: Record) -> Iterator[Event]:
    state = as_text(run.get("status"))
    if state in _UNFINISHED:
        return
    fields = as_record(run.get("result"))
    exit_code = as_int(fields.get("exitCode"))
    if state != "done":
        status = _FAILURES.get(state, Status.UNKNOWN)
    elif exit_code is None and action is Action.SHELL and fields.get("running"):
        status = Status.STARTED
    else:
        status = exit_status(exit_code) if exit_code or action is Action.SHELL else Status.PASSED
    problem = run.get("error") or run.get("reason")
    text = _output(run.get("result")) or as_text(problem) or as_text(as_record(problem).get("message"))
    result = tool_result(call_id, text, status, exit_code)
    result.is_error |= state != "done"
    yield result


def _output(result: object) -> str:
    if isinstance(result, list):
        return "\n".join(filter(None, (_plain_output(item) for item in result)))
    return _plain_output(result)


def _plain_output(result: object) -> str:
    if not isinstance(result, dict):
        return as_text(result)
    if result.get("isImage") or result.get("type") == "image":
        return "[image]"
    for name in ("output", "content", "diff", "text"):
        if name in result:
            return joined_text(result[name])
    return arguments_text({name: value for name, value in result.items() if not isinstance(value, dict | list)})


HARNESS = Harness(name="amp", version=2, usual_places=_usual_places, recognises=_recognises, read=_read)
