"""A model's cited reading of a session."""

from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, BeforeValidator

# Some providers do not keep to the letter case of an enum.
_any_case = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Outcome(StrEnum):
    FINISHED = "finished"
    PARTIAL = "partial"
    BLOCKED = "blocked"
    FAILED = "failed"
    UNKNOWN = "unknown"


class FactKind(StrEnum):
    FACT = "fact"
    DECISION = "decision"
    GOTCHA = "gotcha"
    PROCEDURE = "procedure"


class Claim(BaseModel):
    text: str
    refs: list[str]


class FactCandidate(BaseModel):
    subject: str
    claim: str
    kind: Annotated[FactKind, _any_case]
    refs: list[str]


CLAIM_SECTIONS = ("done", "learned", "open_items", "decisions", "retractions")


class Answer(BaseModel):
    """The model's answer for a coding session. The outcome comes late, so that it is written after the evidence."""

    request: str
    done: list[Claim]
    learned: list[Claim]
    open_items: list[Claim]
    decisions: list[Claim]
    retractions: list[Claim]
    next_step: str
    outcome: Annotated[Outcome, _any_case]
    facts: list[FactCandidate]
