"""The instructions that a summarizer is given: a prompt that can be replaced, and a contract that cannot."""

import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from uuid import UUID

from backbrief.schemas.event import CHAT
from backbrief.schemas.summary import CODING_SESSION, CONVERSATION, CUSTOM, summary_uuid

BUILT_IN = ("v1", "v2")
CONVERSATION_VERSION = "v1"


@dataclass(frozen=True)
class Prompt:
    version: str
    text: str
    kind: str = CODING_SESSION
    is_built_in: bool = False

    @property
    def system(self) -> str:
        contract = "contract" if self.kind == CODING_SESSION else f"{self.kind}-contract"
        return f"{self.text.strip()}\n\n{_packaged(contract)}"

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.strip().encode()).hexdigest()[:16]

    def accepts(self, digest: str) -> bool:
        """Whether a summary that was written under `digest` stands. A release may reword a built-in prompt for free."""
        return self.is_built_in or digest == self.digest

    def summary_id(self, session_id: UUID) -> UUID:
        return summary_uuid(session_id, self.kind, self.version)


def built_in_prompt(version: str) -> Prompt:
    return Prompt(version, _packaged(version), is_built_in=True)


def conversation_prompt() -> Prompt:
    return Prompt(CONVERSATION_VERSION, _packaged(CONVERSATION), CONVERSATION, is_built_in=True)


def custom_prompt(text: str) -> Prompt:
    """Makes a prompt of a person's text. Its version is a hash of it, so the same question is the same summary."""
    return Prompt(f"{CUSTOM}-{Prompt('', text).digest}", text.strip(), CUSTOM)


def rolling_prompt(kind: str, text: str | None) -> Prompt:
    """Makes a conversation's prompt. Its version is fixed, so that the one summary goes on under a new text."""
    version = CONVERSATION_VERSION if kind == CONVERSATION else "rolling"
    return Prompt(version, f"{text or _packaged(CONVERSATION)}\n\n{_packaged('rolling')}", kind)


def prompt_for(mode: str | None, coding_prompt: Prompt) -> Prompt:
    """Returns the prompt of the summary that a session gets unasked."""
    return conversation_prompt() if mode == CHAT else coding_prompt


@cache
def _packaged(name: str) -> str:
    return (files("backbrief.core.summary") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()
