"""The eval job: one case of one arm is written, graded, and then judged."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from backbrief.context import Archive
from backbrief.core.evals.grading import Grader
from backbrief.core.evals.judge import judge_question
from backbrief.core.evals.transcript import WHOLE
from backbrief.core.storable import storable_json
from backbrief.core.summary.compact import Briefing
from backbrief.core.summary.prompt import BUILT_IN, Prompt, built_in_prompt
from backbrief.core.text import counted
from backbrief.evals import queries as evals
from backbrief.evals.plans import as_planned, entries_of, with_limits
from backbrief.evals.runs import rule_of
from backbrief.evals.throttle import give_way
from backbrief.harnesses.eval_cases.reader import read_case
from backbrief.jobs.results import JobResult
from backbrief.ledger.queries import sessions
from backbrief.providers import calls
from backbrief.schemas.eval import Arm, Calls, CaseResult, CaseStatus, Marks, Plan
from backbrief.schemas.eval_case import Case
from backbrief.schemas.job import Lease
from backbrief.schemas.llm import Attempt, ChainResult, Result
from backbrief.schemas.summary import Answer
from backbrief.store.rows import AnyRow
from backbrief.store.tables.derived import summaries
from backbrief.summaries.job import load_subject
from backbrief.summaries.queries import summary
from backbrief.summaries.writer import Writer, grounds_of

_BRIEF_WAIT_SECONDS = 60


class _PutOffError(Exception):
    def __init__(self, result: str, note: str, delay: float) -> None:
        self.result, self.note, self.delay = result, note, delay


class _SkippedError(Exception):
    """Its message is the reason."""


def eval_job(archive: Archive, lease: Lease) -> JobResult:
    with archive.engine.connect() as connection:
        row = evals.get_case(connection, UUID(lease.subject))
    if row is None or row.status != CaseStatus.WAITING:
        return JobResult(result="gone" if row is None else "unchanged")
    plan, result = Plan.model_validate(row.plan), CaseResult.model_validate(row.result)
    try:
        _Scoring(as_planned(archive, plan), row, plan, result).run()
    except _PutOffError as wait:
        return JobResult(
            result=wait.result,
            note=wait.note,
            done=False,
            delay=wait.delay,
            write=lambda connection: evals.save_result(connection, row.id, result),
        )
    except _SkippedError as reason:
        result.status, result.note = CaseStatus.SKIPPED, str(reason)
    note = result.writer.failure or (result.note if result.score is None else f"{result.score:.2f}") or ""
    return JobResult(result=result.status, note=note, write=lambda db: evals.save_result(db, row.id, result))


@dataclass
class _Scoring:
    archive: Archive
    row: AnyRow
    plan: Plan
    result: CaseResult
    _local_only: bool = True
    _segments: dict[str, Answer] = field(default_factory=dict)

    def run(self) -> None:
        case = Case.model_validate(self.row.golden_case) if self.row.golden_case else None
        self._apply_rules(case)
        if self.plan.arms:
            briefing, grader = self._from_case(case) if case else self._from_session(self.archive)
            if self.result.grade is None:
                self._write(self.plan.arms[self.row.arm], briefing, grader)
        else:
            briefing = self._grade_stored()
        if self.result.grade is None:
            self.result.status = CaseStatus.NO_ANSWER
            return
        if self.plan.judge_chain is not None:
            self._judge(self.plan.judge_chain, briefing, self.result.grade.answer)
        self.result.status = CaseStatus.SCORED

    def _apply_rules(self, case: Case | None) -> None:
        """The worker's own rules add to those that held when the run began."""
        with self.archive.engine.connect() as connection:
            session = sessions.get(connection, self.row.session_id) if self.row.session_id else None
            rule = rule_of(self.archive, connection, case, session)
        if rule.exclude:
            raise _SkippedError("its project is excluded")
        self._local_only = self.row.local_only or rule.local_only

    def _from_case(self, case: Case) -> tuple[Briefing, Grader]:
        redact = self.archive.redactor.redact
        transcript = read_case(case, redact)
        briefing = transcript.briefing(redact, **self.plan.limits)
        touched = transcript.touched(self.plan.ticket_patterns)
        return briefing, Grader(grounds_of(self.archive, briefing), case.expect, touched)

    def _from_session(self, archive: Archive) -> tuple[Briefing, Grader]:
        # The briefing is the same under any prompt, and this worker may lack the configured one's file.
        subject = load_subject(archive, self.row.session_id, built_in_prompt(BUILT_IN[0]))
        if subject is None:
            raise _SkippedError("its session was forgotten")
        return subject.briefing, Grader(grounds_of(archive, subject.briefing))

    def _write(self, arm: Arm, briefing: Briefing, grader: Grader) -> None:
        result, prompt = self.result, Prompt(arm.prompt_version, arm.prompt_text)
        self._segments = {key: Answer.model_validate(note) for key, note in self.row.segments.items()}
        self._give_way(arm.chain)
        chain, known = entries_of(arm.chain), self._segments
        written = Writer(self.archive, chain, prompt, self._local_only, "eval", known, self._keep_segment).write(
            briefing
        )
        self._record(result.writer, written.last_call, written.attempts)
        if (first := written.last_call.first_answer) and written.repaired:
            result.grade, result.stored = grader.grade(first), written.repaired
            kept = written.repaired.answer
            result.stored_score = (result.grade if kept == first else grader.grade(kept)).score
            if self.plan.judge_chain is not None:
                self._keep_progress()

    def _grade_stored(self) -> Briefing:
        with self.archive.engine.connect() as connection:
            stored = connection.execute(select(summaries).where(summary.id == self.row.summary_id)).first()
            session = sessions.get(connection, self.row.session_id)
        if stored is None or stored.outcome is None or session is None:
            raise _SkippedError("its summary was deleted")
        briefing, grader = self._from_session(self.archive)
        notes = [f"write time dropped {counted(len(stored.dropped), 'item')}"] * bool(stored.dropped)
        notes += ["the session has changed since"] * (stored.revision < session.revision)
        if stored.revision < session.revision or stored.coverage != briefing.coverage.model_dump():
            # The writer was shown other steps than it would be now, and is not to be faulted for citing them.
            briefing, grader = self._from_session(with_limits(self.archive, WHOLE))
        self.result.grade = grader.grade(Answer.model_validate(stored, from_attributes=True))
        self.result.writer = Calls(provider=stored.provider, model=stored.model)
        self.result.note = "; ".join(notes) or None
        return briefing

    def _judge(self, chain: list[dict[str, Any]], briefing: Briefing, answer: Answer) -> None:
        self._give_way(chain)
        question = judge_question(briefing, answer, self.plan.limits["max_input_chars"])
        call = calls.ask(self.archive, entries_of(chain), question, purpose="judge", local_only=self._local_only)
        self._record(self.result.judge, call, call.attempts)
        if call.answer:
            marks = storable_json(call.answer.model_dump(), self.archive.redactor.redact)
            self.result.marks = Marks.model_validate(marks)

    def _record(self, side: Calls, call: ChainResult[Any], attempts: list[Attempt]) -> None:
        side.attempts += [attempt for attempt in attempts if attempt.tries]
        if call.answer is not None:
            side.provider, side.model = call.provider, call.model
        elif call.wait_seconds is None:
            side.failure = call.why_not()
        else:
            # A budget that calls in flight are holding will be free again in a moment.
            capped = call.wait_seconds > _BRIEF_WAIT_SECONDS and any(a.result is Result.CAPPED for a in call.attempts)
            delay = min(call.wait_seconds, self.archive.config.summaries.interval_minutes * 60)
            raise _PutOffError("capped" if capped else "waiting", call.why_not(), delay)

    def _give_way(self, chain: list[dict[str, Any]]) -> None:
        if not give_way(self.archive, entries_of(chain)):
            raise _PutOffError("waiting", "summaries are waiting for the same model server", 0)

    def _keep_segment(self, key: str, note: Answer) -> None:
        self._segments[key] = note
        self._keep_progress()

    def _keep_progress(self) -> None:
        """So that a worker which dies now costs no second answer. The job's last write waits out an outage."""
        with suppress(OperationalError), self.archive.engine.begin() as connection:
            evals.keep_progress(connection, self.row.id, self.result, self._segments)
