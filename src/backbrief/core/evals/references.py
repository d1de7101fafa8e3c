"""Tests the tests: a case's reference must clear its bar, and its known-bad summaries must not."""

from collections.abc import Sequence
from dataclasses import replace

from backbrief.core.evals.grading import Grader
from backbrief.core.evals.transcript import Transcript
from backbrief.core.redact import Redactor
from backbrief.core.summary.check_context import CheckContext, parts_of
from backbrief.core.summary.repair import tidy
from backbrief.schemas.eval import CaseResult, CaseStatus, reaches
from backbrief.schemas.eval_case import Case, KnownBad, Sketch
from backbrief.schemas.summary import Answer, Outcome

_ROOM = 100_000


def grade_reference(
    case: Case, transcript: Transcript, redactor: Redactor, ticket_patterns: Sequence[str] | None
) -> CaseResult:
    result = CaseResult(case=case.id, bar=case.min_score, known_bad=len(case.bad))
    if case.reference is None:
        return result.model_copy(update={"status": CaseStatus.SKIPPED, "note": "it has no reference", "known_bad": 0})
    model_input = transcript.model_input(redactor.redact, max_input_chars=_ROOM, max_segments=1).unabridged()
    context = CheckContext(
        model_input.evidence, frozenset(model_input.shown), model_input.text, redactor, model_input.shown
    )
    grader = Grader(context, case.expect, transcript.touched(ticket_patterns))
    reference = _as_answer(case.reference, case)
    # Plain text cites nothing and may name no outcome. It is held to all the rest.
    waived = () if any(part.refs for part in parts_of(tidy(reference))) else ("missing_ref",)
    own = grader if case.reference.outcome else replace(grader, expect=case.expect.model_copy(update={"outcome": []}))
    result.status, result.grade = CaseStatus.SCORED, own.grade(reference, waived)
    for number, bad in enumerate(case.bad, 1):
        grade = grader.grade(_with_fault(reference, bad), set(waived) - {bad.trips})
        if not any(fault.check == bad.trips for fault in grade.faults):
            result.uncaught.append(f"known-bad summary {number} does not trip {bad.trips}")
        elif grade.passes_gate and reaches(grade.score, case.min_score):
            result.uncaught.append(f"known-bad summary {number} trips {bad.trips}, yet scores {grade.score:.2f}")
    return result


def _as_answer(sketch: Sketch, case: Case) -> Answer:
    outcome = sketch.outcome or next(iter(case.expect.outcome), Outcome.UNKNOWN)
    return Answer.model_validate({**dict(sketch), "outcome": outcome})


def _with_fault(reference: Answer, bad: KnownBad) -> Answer:
    return reference.model_copy(update={name: getattr(bad, name) for name in bad.model_fields_set - {"trips"}})
