"""Copilot CLI's calls and results. It reports `success` for a command that exits with an error."""

import re
from collections.abc import Iterator

from backbrief.harnesses.common_tools import exit_status, tool_call, tool_result
from backbrief.harnesses.cursor_state import as_id
from backbrief.harnesses.files import Record
from backbrief.harnesses.interjections import interjections, words_after
from backbrief.harnesses.notices import notice, skill_notice
from backbrief.harnesses.values import as_int, as_record, as_records, as_text, decoded
from backbrief.schemas.event import Action, Event, Notice, Status

_TRAILER_CHARS = 500
_EXITED = re.compile(r"<(?:shellId: ([^\s>]+) completed|exited) with exit code (-?\d{1,10})>\s*$")
_RUNNING = re.compile(r"<command (?:started in (?:detached )?background )?with (?:shell|session)Id: ([^\s>]+)[^<]*$")


class CopilotTools:
    """Makes events of calls and results, and keeps the ids of open calls in the cursor's state."""

    def __init__(self, state: Record) -> None:
        self._response_of: dict[str, str | None] = state.setdefault("response_of", {})
        self._open_calls: dict[str, Record] = state.setdefault("open_calls", {})
        self._call_of_shell: dict[str, str] = state.setdefault("call_of_shell", {})

    def note_requests(self, message: Record) -> None:
        for asked in as_records(message.get("toolRequests")):
            self._response_of[as_id(asked.get("toolCallId"))] = as_id(message.get("messageId")) or None

    def call(self, data: Record) -> Event:
        call_id, arguments = as_id(data.get("toolCallId")), decoded(data.get("arguments"))
        call = tool_call(data.get("toolName"), arguments, call_id or None)
        call.response_id = self._response_of.pop(call_id, None)
        fields = as_record(arguments)
        self._open_calls[call_id] = {
            "action": call.action,
            "asks": call.tool in ("ask_user", "exit_plan_mode"),
            "background": fields.get("mode") in ("async", "background") or fields.get("detach") is True,
        }
        return call

    def user_command(self, data: Record) -> Event:
        self._open_calls[as_id(data.get("toolCallId"))] = {"by_user": True}
        return notice(Notice.USER_SHELL, as_text(as_record(data.get("arguments")).get("command")))

    def skill(self, data: Record) -> Iterator[Event]:
        if all(call.get("action") != Action.SKILL for call in self._open_calls.values()):
            yield skill_notice(as_text(data.get("name")))

    def results(self, data: Record) -> Iterator[Event]:
        call_id = as_id(data.get("toolCallId"))
        call, text = self._open_calls.pop(call_id, {}), _output(data)
        if call.get("by_user") or data.get("isUserRequested"):
            yield notice(Notice.USER_SHELL, text)
            return
        is_shell = call.get("action") == Action.SHELL
        tail = text[-_TRAILER_CHARS:] if is_shell or call.get("action") == Action.POLL else ""
        exit_code = as_int(as_record(data.get("shellExecution")).get("exitCode"))
        if exited := _EXITED.search(tail):
            text = text.removesuffix(exited[0])
            exit_code = int(exited[2]) if exit_code is None else exit_code
        running = _RUNNING.search(tail) if is_shell and exit_code is None else None
        if running:
            self._call_of_shell[as_id(running[1])] = call_id
        status = _status(data, exit_code, is_shell=is_shell, started=bool(running or call.get("background")))
        yield tool_result(call_id or None, text, status, exit_code)
        if exited and not is_shell:
            yield from self._shell_ended(as_id(exited[1]), text, exit_code)
        if status is Status.REFUSED or call.get("asks"):
            yield from interjections(_typed_words(text), call_id or None)

    def notified(self, about: Record) -> Iterator[Event]:
        if about.get("type") == "shell_completed" and (exit_code := as_int(about.get("exitCode"))) is not None:
            yield from self._shell_ended(as_id(about.get("shellId")), "", exit_code)

    def _shell_ended(self, shell_id: str, text: str, exit_code: int | None) -> Iterator[Event]:
        # The notice of an end has no output, so the shell stays known until a read has shown that too.
        call_id = self._call_of_shell.pop(shell_id, None) if text else self._call_of_shell.get(shell_id)
        if call_id:
            result = tool_result(call_id, text, exit_status(exit_code), exit_code)
            result.derived = True
            yield result


def _output(data: Record) -> str:
    result = as_record(data.get("result"))
    texts = (result.get("content"), result.get("text_result_for_llm"), as_record(data.get("error")).get("message"))
    return next(filter(None, map(as_text, texts)), "")


def _typed_words(text: str) -> list[str]:
    """The reason given for declining a call or a plan, or an answer that was none of the choices."""
    if text.startswith("User responded:"):
        return words_after("User responded:", text)
    return words_after("User feedback:", text, "\nPlease update the plan based on this feedback")


def _status(data: Record, exit_code: int | None, *, is_shell: bool, started: bool) -> Status:
    if data.get("success") is False:
        return Status.REFUSED if as_record(data.get("error")).get("code") in ("denied", "rejected") else Status.FAILED
    if exit_code is not None:
        return exit_status(exit_code)
    if started:
        return Status.STARTED
    succeeded = data.get("success") is True or as_record(data.get("result")).get("result_type") == "success"
    return Status.PASSED if succeeded and not is_shell else Status.UNKNOWN
