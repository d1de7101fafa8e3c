"""Turns one ATIF step into events."""

from collections.abc import Iterator

from backbrief.harnesses.atif.results import call_result
from backbrief.harnesses.common_tools import request, tool_call, tool_result
from backbrief.harnesses.cursor_state import as_id
from backbrief.harnesses.files import Record
from backbrief.harnesses.notices import notice
from backbrief.harnesses.values import as_name, as_record, as_records, as_text, joined_text
from backbrief.schemas.event import Action, Event, Kind, Notice, Status

_CLOSING_TOOLS = ("finish", "mark_task_complete", "task_complete", "attempt_completion", "final_answer", "submit")
_CLOSING_COMMAND = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"

# Terminus and mini-swe-agent wrap the task in their own instructions: what stands before it, and what after.
_TASK_WRAPPERS = (
    ("\nTask Description:\n", "\nCurrent terminal state:"),
    ("Please solve this issue: ", "\nYou can execute bash commands and edit files"),
)


def step_events(step: Record, step_id: str, *, in_subagent: bool) -> Iterator[Event]:
    message = joined_text(step.get("message"))
    results = as_records(as_record(step.get("observation")).get("results"))
    if step["source"] == "agent":
        events = _agent_events(step, step_id, message, results)
    elif step["source"] == "user":
        events = _user_events(message, in_subagent)
    else:
        events = _system_events(step, message, results)
    for event in events:
        if event.text.strip() or event.call_id:
            event.native_id = f"{step_id}:{event.native_id or event.call_id or ''}:{event.kind}"
            yield event


def _user_events(message: str, in_subagent: bool) -> Iterator[Event]:
    for before, after in _TASK_WRAPPERS:
        task, found, _ = message.partition(before)[2].rpartition(after)
        if found and task.strip():
            yield Event(kind=Kind.NOTICE, notice=Notice.CONTEXT, text=message, native_id="instructions")
            message = task.strip()
            break
    yield request(message, in_subagent=in_subagent)


def _system_events(step: Record, message: str, results: list[Record]) -> Iterator[Event]:
    compacts = as_record(step.get("extra")).get("context_management") or message.startswith("Performed context summ")
    text = "\n".join(filter(None, [message, *(joined_text(result.get("content")) for result in results)]))
    yield notice(Notice.COMPACTION if compacts else Notice.CONTEXT, text)


def _agent_events(step: Record, step_id: str, message: str, results: list[Record]) -> Iterator[Event]:
    requests = as_records(step.get("tool_calls"))
    calls = [_call(asked, step_id, index) for index, asked in enumerate(requests)]
    answers, unplaced = _pair(calls, results)
    reply = [Event(kind=Kind.REPLY, text=message, response_id=step_id)]
    # What is said along with the call that ends the run is the closing message, so it comes last.
    only_closes = all(map(_closes, calls))
    yield Event(kind=Kind.REASONING, text=as_text(step.get("reasoning_content")), response_id=step_id)
    yield from () if only_closes else reply
    for call in calls:
        _link_subagent(call, answers.get(call.call_id, {}))
        yield call
    for call in calls:
        if _closes(call):
            yield _closing_result(call, answers.get(call.call_id))
        elif call.call_id in answers:
            yield call_result(call, answers[call.call_id], as_record(step.get("extra")) if len(calls) == 1 else {})
    observed = "\n".join(joined_text(result.get("content")) for result in unplaced)
    yield notice(Notice.OTHER, observed)
    yield from reply if only_closes else ()
    for call, asked in zip(calls, requests, strict=True):
        fields = as_record(asked.get("arguments"))
        said = _closes(call) and next(filter(as_name, map(fields.get, ("message", "summary", "result", "answer"))), "")
        if said and said != message:
            yield Event(kind=Kind.REPLY, text=said, response_id=step_id, native_id=call.call_id)


def _call(asked: Record, step_id: str, index: int) -> Event:
    # Some converters number the calls of every step from the start.
    call_id = f"{step_id}.{index}:{as_id(asked.get('tool_call_id'))}"
    call = tool_call(asked.get("function_name"), asked.get("arguments"), call_id)
    call.response_id = step_id
    if _closes(call):
        call.action = Action.OTHER
    return call


def _closes(call: Event) -> bool:
    return call.tool in _CLOSING_TOOLS or call.text.strip() == _CLOSING_COMMAND


def _closing_result(call: Event, answer: Record | None) -> Event:
    """A passed result for the call that ends a run, of which the harness records none or "not executed"."""
    text = joined_text(answer.get("content")) if answer and call.tool in _CLOSING_TOOLS else ""
    result = tool_result(call.call_id, text, Status.PASSED)
    result.derived = answer is None
    return result


def _pair(calls: list[Event], results: list[Record]) -> tuple[dict[str | None, Record], list[Record]]:
    """Each call's result, and the results that belong to no call."""
    named = {as_text(call.call_id).partition(":")[2]: call for call in calls}
    answers: dict[str | None, Record] = {}
    unnamed, unplaced = [], []
    for result in results:
        source = as_id(result.get("source_call_id"))
        if not source:
            unnamed.append(result)
        elif call := named.pop(source, None):
            answers[call.call_id] = result
        else:
            unplaced.append(result)
    waiting = [call for call in calls if call.call_id not in answers]
    if len(unnamed) == 1 and len(waiting) > 1:
        # One terminal screen shows the output of all the step's commands: it goes to the last of them.
        waiting = [call for call in waiting if not _closes(call)] or waiting
        unnamed = [{} for _ in waiting[1:]] + unnamed
    answers.update(zip((call.call_id for call in waiting), unnamed, strict=False))
    return answers, unplaced + unnamed[len(waiting) :]


def _link_subagent(call: Event, answer: Record) -> None:
    for reference in as_records(answer.get("subagent_trajectory_ref"))[:1]:
        call.action = Action.DELEGATE
        call.subagent = as_name(reference.get("trajectory_id")) or as_name(reference.get("session_id"))
