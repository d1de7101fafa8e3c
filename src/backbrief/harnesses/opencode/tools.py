"""OpenCode's tool parts. One that is `completed` may still have exited with an error, timed out or been invalid."""

import re

from backbrief.harnesses.common_tools import exit_status, tool_call, tool_result
from backbrief.harnesses.files import Record
from backbrief.harnesses.interjections import interjections, typed_answers, words_after
from backbrief.harnesses.values import as_int, as_name, as_record, as_text, as_time, joined_text
from backbrief.schemas.event import Action, Event, FileEdit, Status

_REFUSAL = re.compile(
    r"(?:Error: )?The user (?:rejected permission|has specified a rule|dismissed)|permission(?:\.\w+)?$"
)
_ABORT = re.compile(r"Tool execution (?:aborted|interrupted)|aborted$")


def tool_events(part: Record, index: int, *, is_over: bool) -> list[Event]:
    """The call once its arguments are whole, and once it has ended its result and any words typed in answer."""
    state = as_record(part.get("state"))
    if state.get("status") in ("pending", "streaming") and not is_over:
        return []
    times, metadata = as_record(state.get("time") or part.get("time")), as_record(state.get("metadata"))
    call_id = as_name(part.get("callID")) or as_name(part.get("id")) or str(index)
    call = tool_call(part.get("tool") or part.get("name"), state.get("input"), call_id)
    call.at = as_time(times.get("start") or times.get("created"))
    if call.action is Action.DELEGATE:
        call.subagent = as_name(metadata.get("sessionId")) or as_name(metadata.get("sessionID"))
    if state.get("status") in ("completed", "error"):
        result = _failure(call, state) if state["status"] == "error" else _completion(call, state, metadata)
        result.at, result.subagent = as_time(times.get("end") or times.get("completed")), call.subagent
        typed = list(interjections(_typed_words(call, result, state), call_id))
        for event in typed:
            event.at = result.at
        return [call, result, *typed]
    return [call]


def _typed_words(call: Event, result: Event, state: Record) -> list[str]:
    """The reason given for declining a call, or the answers to its questions that were none of the options."""
    if result.status is Status.REFUSED:
        return words_after("with the following feedback:", result.text)
    given = as_record(state.get("metadata")).get("answers")
    if call.tool != "question" or not isinstance(given, list):
        return []
    answers = (answer for each in given if isinstance(each, list) for answer in each)
    return typed_answers(answers, as_record(state.get("input")).get("questions"))


def _failure(call: Event, state: Record) -> Event:
    error = as_record(state.get("error"))
    text = as_text(error.get("message") or state.get("error"))
    causes = (as_text(error.get("type")), text)
    if any(map(_REFUSAL.match, causes)):
        return tool_result(call.call_id, text, Status.REFUSED)
    return tool_result(call.call_id, text, Status.INTERRUPTED if any(map(_ABORT.match, causes)) else Status.FAILED)


def _completion(call: Event, state: Record, metadata: Record) -> Event:
    exit_code = as_int(metadata.get("exit"))
    if call.tool == "invalid":
        status = Status.NOT_RUN
    elif exit_code or metadata.get("timeout"):
        status = Status.FAILED
    elif exit_code is None and (metadata.get("background") or metadata.get("status") == "running"):
        status = Status.STARTED
    else:
        status = exit_status(exit_code) if call.action is Action.SHELL else Status.PASSED
    result = tool_result(call.call_id, joined_text(state.get("output") or state.get("content")), status, exit_code)
    if status is Status.PASSED and metadata.get("exists") is True:
        # `write` went over a file that was there.
        result.edits = tuple(FileEdit(edit.path) for edit in call.edits)
    return result
