"""What an answer is held against, and the parts of an answer that are held."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from backbrief.core.card.failures import find_failures
from backbrief.core.claims.evidence_index import EvidenceIndex
from backbrief.core.redact import Redactor
from backbrief.core.summary.literals import Literals
from backbrief.core.summary.vocabulary import vocabulary_of
from backbrief.schemas.card import ClaimKind
from backbrief.schemas.evidence import END, Cited, Evidence
from backbrief.schemas.summary import CLAIM_SECTIONS, Answer


@dataclass(frozen=True)
class CheckContext:
    """What the answers for one session are checked against. It indexes the session when first asked."""

    evidence: Evidence
    shown_refs: frozenset[str]
    text: str
    """At least all that the model was shown, and the card's paths and tickets."""
    redactor: Redactor
    shown: Mapping[str, str] = field(default_factory=dict)
    """What the model was shown of each event, by ref. Without it a real but wrong reference goes unnoticed."""
    waived: frozenset[str] = frozenset()
    """Checks that do not apply to this kind of summary."""

    @cached_property
    def index(self) -> EvidenceIndex:
        return EvidenceIndex(self.evidence, whole_session=True)

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return vocabulary_of(self.text)

    @cached_property
    def literals(self) -> Literals:
        counts = (
            count for run in self.evidence.checks for count in (run.passed, (run.passed or 0) + (run.failed or 0))
        )
        return Literals(f"{self.text}\n{' '.join(str(count) for count in counts if count)}")

    @cached_property
    def words_by_ref(self) -> dict[str, frozenset[str]]:
        by_text = {text: vocabulary_of(text) for text in set(self.shown.values())}  # a call and its result are one
        return {ref: by_text[text] for ref, text in self.shown.items()}

    @cached_property
    def event_counts_by_word(self) -> Counter[str]:
        return Counter(chain.from_iterable(self.words_by_ref.values()))

    @cached_property
    def failures_by_part(self) -> dict[tuple["AnswerPart", frozenset[ClaimKind]], list[tuple[str, str]]]:
        """Filled by the checks. An answer is checked when it comes, and again at each step of its repair."""
        return {}

    @cached_property
    def items_by_ref(self) -> dict[str, list[Cited]]:
        found: dict[str, list[Cited]] = {}
        evidence = self.evidence
        for item in (*evidence.commands, *evidence.checks, *evidence.deliveries, *evidence.changes, *evidence.replies):
            for ref in item.refs:
                found.setdefault(ref, []).append(item)
        return found

    @cached_property
    def asked(self) -> dict[str, str]:
        """The person's words, by ref."""
        return {ref: said.text for turn in self.evidence.turns for said in turn.asked for ref in said.refs}

    @cached_property
    def dialogue(self) -> dict[str, str]:
        """The person's words and the closing replies, by ref."""
        return self.asked | {ref: reply.text for reply in self.evidence.replies for ref in reply.refs}

    @cached_property
    def failing_kinds(self) -> set[ClaimKind]:
        """The kinds of check that are left failing."""
        return {ClaimKind(each.check.kind.value) for each in find_failures(self.evidence) if each.stands_at(END)}

    def cited_by(self, part: "AnswerPart") -> list[Cited]:
        return [item for ref in part.refs for item in self.items_by_ref.get(ref, ())]


@dataclass(frozen=True, slots=True)
class AnswerPart:
    section: str
    index: int | None
    texts: tuple[str, ...]
    """One, or a fact's subject and its claim."""
    refs: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return ": ".join(self.texts)


def parts_of(answer: Answer) -> Iterator[AnswerPart]:
    yield AnswerPart("request", None, (answer.request,))
    for section in CLAIM_SECTIONS:
        for index, claim in enumerate(getattr(answer, section)):
            yield AnswerPart(section, index, (claim.text,), tuple(claim.refs))
    yield AnswerPart("next_step", None, (answer.next_step,))
    for index, fact in enumerate(answer.facts):
        yield AnswerPart("facts", index, (fact.subject, fact.claim), tuple(fact.refs))
