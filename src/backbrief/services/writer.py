"""Has the chain write one summary, and holds its answer to the checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from backbrief.core.intake import storable_json
from backbrief.core.summary.checks import Grounds, check_answer
from backbrief.core.summary.compact import Briefing, input_hash
from backbrief.core.summary.prompt import Prompt
from backbrief.core.summary.repair import reasons_for_model, repair, tidy
from backbrief.schemas.checks import Repaired
from backbrief.schemas.llm import Attempt, ChainResult, Question
from backbrief.schemas.summary import Answer
from backbrief.services import providers
from backbrief.services.archive import Archive
from backbrief.settings import ProviderEntry

MAX_OUTPUT_TOKENS = 2_000


@dataclass(frozen=True)
class Written:
    last_call: ChainResult[Answer]
    attempts: list[Attempt]
    """Those for segments too."""
    repaired: Repaired | None
    """None if the chain gave no answer."""

    @property
    def cost_usd(self) -> float | None:
        return ChainResult(attempts=self.attempts).cost_usd


@dataclass(frozen=True)
class Writer:
    archive: Archive
    chain: Sequence[ProviderEntry]
    prompt: Prompt
    local_only: bool
    purpose: str = "summary"
    known_segments: Mapping[str, Answer] = field(default_factory=dict)
    keep_segment: Callable[[str, Answer], None] = lambda _hash, _answer: None

    def write(self, briefing: Briefing) -> Written:
        grounds = grounds_of(self.archive, briefing)
        attempts: list[Attempt] = []
        notes = []
        for segment in briefing.segments:
            key = input_hash(self.prompt.system, segment.text)
            if (note := self.known_segments.get(key)) is None:
                call = self._ask(segment.text, briefing, review=None)
                attempts += call.attempts
                if call.answer is None:
                    return Written(call, attempts, None)
                note = self._redacted(tidy(call.answer))
                self.keep_segment(key, note)
            notes.append(note)
        call = self._ask(briefing.final_input(notes), briefing, review=lambda answer: _review(answer, grounds))
        return Written(call, attempts + call.attempts, repair(tidy(call.answer), grounds) if call.answer else None)

    def _ask(self, text: str, briefing: Briefing, review: Callable[[Answer], str | None] | None) -> ChainResult[Answer]:
        question = Question(self.prompt.system, text, Answer, MAX_OUTPUT_TOKENS, briefing.max_chars, review)
        return providers.ask(self.archive, self.chain, question, purpose=self.purpose, local_only=self.local_only)

    def _redacted(self, answer: Answer) -> Answer:
        return Answer.model_validate(storable_json(answer.model_dump(mode="json"), self.archive.redactor.redact))


def grounds_of(archive: Archive, briefing: Briefing) -> Grounds:
    shown = briefing.shown
    return Grounds(briefing.evidence, frozenset(shown), briefing.text, archive.redactor, shown)


def _review(answer: Answer, grounds: Grounds) -> str | None:
    """A doubtful fact is dropped and not asked about: a candidate is not worth a second call."""
    failures = check_answer(tidy(answer), grounds)
    return reasons_for_model(failures) if any(failure.section != "facts" for failure in failures) else None
