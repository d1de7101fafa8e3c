"""Reads Gemini CLI's tool calls. A shell command is recorded as a success whatever its exit code."""

import re

from backbrief.harnesses.files import Record
from backbrief.harnesses.interjections import typed_answers, words_after
from backbrief.harnesses.values import arguments_text, as_name, as_record, as_records, as_text, decoded
from backbrief.schemas.event import Action, Event, FileEdit, Kind, Operation, Status

_ACTIONS = {
    "run_shell_command": Action.SHELL,
    **dict.fromkeys(("write_file", "replace"), Action.EDIT),
    **dict.fromkeys(("read_file", "read_many_files"), Action.READ),
    **dict.fromkeys(("glob", "list_directory", "search_file_content", "grep_search"), Action.SEARCH),
    **dict.fromkeys(("web_fetch", "google_web_search"), Action.WEB),
    **dict.fromkeys(("invoke_agent", "delegate_to_agent", "codebase_investigator"), Action.DELEGATE),
    **dict.fromkeys(("write_todos", "enter_plan_mode", "exit_plan_mode"), Action.PLAN),
    **dict.fromkeys(("read_background_output", "list_background_processes"), Action.POLL),
    "activate_skill": Action.SKILL,
}
_PATH_ARGUMENTS = ("file_path", "absolute_path", "dir_path", "path")

# The lines that follow a command's output, last first. Any may be missing.
_TRAILER = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code", "Error")
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,10})\r?$", re.MULTILINE)
_IN_BACKGROUND = re.compile(r"Command (moved to|is running in) (the )?background")
_REFUSAL = re.compile(
    r"denied by policy|execution denied|User denied|did not allow|requires user confirmation|Command rejected"
    r"|is not allowed|blocked by",
    re.IGNORECASE,
)
_INVALID = re.compile(r"not found in registry|params must", re.IGNORECASE)


def call_event(call: Record) -> Event:
    tool, arguments = as_text(call.get("name")), as_record(call.get("args"))
    action = _ACTIONS.get(tool, Action.OTHER)
    paths = [path for name in _PATH_ARGUMENTS if (path := as_name(arguments.get(name)))][:1]
    created = as_record(call.get("resultDisplay")).get("isNewFile") is True
    operation = Operation.CREATE if created else Operation.MODIFY
    return Event(
        kind=Kind.TOOL_CALL,
        text=as_text(arguments.get("command")) if action is Action.SHELL else arguments_text(arguments),
        tool=tool or None,
        action=action,
        paths=tuple(paths) if action in (Action.READ, Action.SEARCH) else (),
        edits=tuple(FileEdit(path, operation) for path in paths) if action is Action.EDIT else (),
        skill=as_name(arguments.get("name")) if action is Action.SKILL else None,
        subagent=as_name(call.get("agentId")),
    )


def result_event(call: Record) -> Event | None:
    """The call's result, or None while it has not ended."""
    if call.get("status") not in ("success", "error", "cancelled"):
        return None
    responses = (as_record(part.get("functionResponse")).get("response") for part in as_records(call.get("result")))
    response = next(filter(None, map(as_record, responses)), {})
    error = arguments_text(response["error"]) if response.get("error") else ""
    result = Event(kind=Kind.TOOL_RESULT, tool=as_name(call.get("name")), status=Status.PASSED)
    result.text = error or _unwrapped(as_text(response.get("output")))
    if error or call["status"] != "success":
        result.is_error, result.text = True, result.text or as_text(call.get("resultDisplay"))
        result.status = _failure(result.text[:300].partition("\n")[0], cancelled=call["status"] == "cancelled")
    elif result.tool == "run_shell_command":
        result.text, result.status, result.exit_code = _shell_outcome(result.text)
        result.is_error = bool(result.exit_code)
        if as_record(call.get("args")).get("is_background") is True and result.status is Status.PASSED:
            result.status, result.exit_code = Status.STARTED, None
    return result


def typed_words(call: Record, result: Event) -> list[str]:
    """The reason given for rejecting a plan, or the answers to questions that were none of the options."""
    if result.tool == "exit_plan_mode":
        return words_after("Plan rejected. User feedback:", result.text, "\n\nThe plan is stored at:")
    if result.tool == "ask_user":
        answers = as_record(as_record(decoded(result.text)).get("answers")).values()
        questions = as_record(call.get("args")).get("questions")
        return [answer for answer in typed_answers(answers, questions) if answer not in ("Yes", "No")]
    return []


def _failure(cause: str, *, cancelled: bool) -> Status:
    if _INVALID.search(cause):
        return Status.NOT_RUN
    if _REFUSAL.search(cause):
        return Status.REFUSED
    return Status.INTERRUPTED if cancelled else Status.FAILED


def _unwrapped(text: str) -> str:
    if text.endswith("</hook_context>"):
        text = text.rpartition("<hook_context>")[0].rstrip()
    return text.replace("<untrusted_context>\n", "", 1).replace("\n</untrusted_context>", "", 1)


def _shell_outcome(text: str) -> tuple[str, Status, int | None]:
    if _IN_BACKGROUND.match(text):
        return text, Status.STARTED, None
    if text.startswith("Command was cancelled"):
        return text, Status.INTERRUPTED, None
    if text.startswith("Command was automatically cancelled"):
        return text, Status.FAILED, None
    output, trailer = _split_trailer(text)
    codes = _EXIT_CODE.findall(f"Exit Code: {trailer.get('Exit Code')}" if trailer else text)
    if codes and int(codes[-1]):
        return output, Status.FAILED, int(codes[-1])
    if trailer.get("Signal", "(none)") not in ("(none)", "0"):
        return text, Status.UNKNOWN, None
    # The short form leaves out an exit code of 0. Text in neither form, such as a model's digest of it, shows nothing.
    if codes or (text.startswith("Output: ") and "Exit Code" not in trailer) or trailer.keys() == {_TRAILER[0]}:
        return output, Status.PASSED, 0
    return output, Status.UNKNOWN, None


def _split_trailer(text: str) -> tuple[str, dict[str, str]]:
    output, trailer = text.rstrip(), {}
    for label in _TRAILER:
        before, _, line = output.rpartition("\n")
        name, _, value = line.partition(": ")
        if name == label and (label != "Error" or value == "(none)"):
            output, trailer[label] = before, value.strip()
    if output.startswith("Command: "):
        output = output.partition("\nOutput: ")[2] or output
    output = output.removeprefix("Output: ")
    return "" if output == "(empty)" else output, trailer
