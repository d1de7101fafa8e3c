"""The instructions that a summarizer is given: a prompt that can be replaced, and a contract that cannot."""

import hashlib
from dataclasses import dataclass
from importlib.resources import files

BUILT_IN = ("v1", "v2")


@dataclass(frozen=True)
class Prompt:
    version: str
    text: str

    @property
    def system(self) -> str:
        return f"{self.text.strip()}\n\n{_packaged('contract')}"

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.strip().encode()).hexdigest()[:16]


def built_in_prompt(version: str) -> Prompt:
    return Prompt(version, _packaged(version))


def _packaged(name: str) -> str:
    return (files("backbrief.core.summary") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()
