"""Tells what a person typed from all else that Codex writes in the user's role."""

import re
from collections.abc import Iterator

from backbrief.harnesses.files import Record
from backbrief.harnesses.notices import notice, skill_notice
from backbrief.harnesses.tags import inside
from backbrief.harnesses.values import as_record, as_records, as_text, decoded
from backbrief.schemas.event import Event, Notice

_CONTEXT = ("<user_instructions>", "# AGENTS.md instructions", "<hook_prompt")
_INJECTED = (
    *_CONTEXT,
    *("<environment_context>", "<skill>", "<turn_aborted>", "<user_shell_command>", "<subagent_notification>"),
    *("<recommended_plugins>", "<codex_internal_context", "<goal_context>"),
)
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)


def is_injected(text: str) -> bool:
    return text.lstrip().startswith(_INJECTED)


def request_text(text: str, *, has_image: bool) -> str:
    """What was typed, without the lists of open and attached files that the IDE and the desktop app put before it."""
    if text.lstrip().startswith("#") and (heading := _REQUEST_HEADING.search(text)):
        return text[heading.end() :].strip() or ("[image]" if has_image else "[attachment]")
    return text.strip() or ("[image]" if has_image else "")


def typed_notes(output: Record) -> Iterator[str]:
    """What was typed in answer to `request_user_input`, beside the options that were picked."""
    for question in as_record(output.get("answers")).values():
        answers = as_record(question).get("answers")
        for answer in map(as_text, answers if isinstance(answers, list) else ()):
            if answer.startswith("user_note: "):
                yield answer.removeprefix("user_note: ")


def injected_events(content: object) -> Iterator[Event]:
    for part in as_records(content):
        text = as_text(part.get("text")).lstrip()
        if text.startswith(_CONTEXT):
            yield notice(Notice.CONTEXT, text)
        elif text.startswith("<skill>") and (name := inside(text, "name")):
            yield skill_notice(name)
        elif text.startswith("<user_shell_command>"):
            yield notice(Notice.USER_SHELL, f"!{inside(text, 'command')}\n{inside(text, 'result')}".strip())
        elif text.startswith("<subagent_notification>"):
            yield notice(Notice.OTHER, inside(text, "subagent_notification"))


def failure(error: Record) -> Event:
    message = as_text(error.get("message"))
    message = as_text(as_record(as_record(decoded(message)).get("error")).get("message")) or message
    limited = error.get("codex_error_info") == "usage_limit_exceeded" or "usage limit" in message.lower()
    return notice(Notice.USAGE_LIMIT if limited else Notice.API_ERROR, message)
