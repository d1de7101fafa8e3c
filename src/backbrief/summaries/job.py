"""The summarize job: from one session in the ledger to its row in `agent_summaries`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from backbrief.cards.build import current_card, settled_session, subagent_entries
from backbrief.context import Archive
from backbrief.core.card.evidence import gather
from backbrief.core.storable import storable_json
from backbrief.core.summary.compact import Briefing, compact, input_hash
from backbrief.core.summary.prompt import Prompt, prompt_for
from backbrief.core.text import counted
from backbrief.jobs import queries as jobs
from backbrief.jobs.results import JobResult
from backbrief.ledger.queries.entries import read_entries
from backbrief.ledger.queries.sessions import SessionRow
from backbrief.ledger.rules import rule_for
from backbrief.schemas.card import Card
from backbrief.schemas.event import APP, CRON, Entry
from backbrief.schemas.job import JobKind, Lease, Priority
from backbrief.schemas.llm import ChainResult, Result
from backbrief.schemas.summary import CODING_SESSION, CUSTOM, NO_LOCAL_PROVIDER, Answer, Source, SummaryStatus
from backbrief.settings import ProjectRule
from backbrief.store.rows import AnyRow
from backbrief.summaries import queries as summaries
from backbrief.summaries.prompts import load_prompt
from backbrief.summaries.writer import Writer, Written

_MAX_BACKOFF_INTERVALS = 8
_ENTRIES_HELD = 2_000


@dataclass(frozen=True)
class Subject:
    """A session, with all that a summary of it needs from the database."""

    row: SessionRow
    card: Card
    rule: ProjectRule
    prompt: Prompt
    existing: AnyRow | None
    briefing: Briefing
    source: Source

    @property
    def input_hash(self) -> str:
        return input_hash(self.prompt.system, self.briefing.text)

    @property
    def written_before(self) -> AnyRow | None:
        return self.existing if self.existing and self.existing.status == SummaryStatus.OK else None

    @property
    def is_unchanged(self) -> bool:
        return self.written_before is not None and self.written_before.input_hash == self.input_hash

    def why_skipped(self, min_steps: int, *, forced: bool) -> str | None:
        steps = self.card.metrics.steps
        if self.rule.exclude:
            return "its project is excluded"
        # A scheduled run is often one call and one reply, and nobody was there to see it.
        any_length = forced or self.written_before or self.row.mode == CRON or self.prompt.kind == CUSTOM
        if steps < (1 if any_length else max(min_steps, 1)):
            return f"{counted(steps, 'step')}, under minSteps ({min_steps})"
        return None


def load_subject(archive: Archive, session_id: UUID, prompt: Prompt | None = None) -> Subject | None:
    """With no `prompt`, for the kind of summary that the session gets unasked."""
    limits = archive.config.summaries
    row = settled_session(archive, session_id, Priority.NORMAL)
    if row is None:
        return None
    prompt = prompt or prompt_for(row.mode, load_prompt(archive.settings))
    # It only reads, but at a rollback psycopg forgets its prepared statements, and Postgres must plan each anew.
    with archive.engine.begin() as connection:
        card = current_card(connection, archive.config, row)
        for_steps, for_evidence = _read_twice(connection, session_id)
        briefing = compact(
            for_steps,
            gather(for_evidence, subagent_entries(connection, session_id)),
            card.claims,
            max_chars=limits.max_input_chars,
            max_segments=limits.max_segments,
            redact=archive.redactor.redact,
        )
        existing = summaries.under_prompt(connection, session_id, prompt)
        source = summaries.source_of(connection, session_id)
        return Subject(row, card, rule_for(archive, connection, row), prompt, existing, briefing, source)


def _read_twice(connection: Connection, session_id: UUID) -> tuple[Iterable[Entry], Iterable[Entry]]:
    """Most sessions are read once and held. A long one is streamed both times, so that memory stays bounded."""
    entries = read_entries(connection, session_id)
    head = list(islice(entries, _ENTRIES_HELD))
    return (head, head) if len(head) < _ENTRIES_HELD else (read_entries(connection, session_id), chain(head, entries))


def summarize_job(archive: Archive, lease: Lease) -> JobResult:
    subject = load_subject(archive, UUID(lease.subject))
    if subject and subject.row.harness == APP:
        # Its application has chosen the chain and the prompt, and relies on what the summary covers.
        roll = partial(jobs.enqueue, kind=JobKind.ROLL, subjects=[lease.subject], priority=lease.priority)
        return JobResult(result="handed to the live queue", write=roll)
    return summarize(archive, lease, subject)


def summarize(archive: Archive, lease: Lease, subject: Subject | None) -> JobResult:
    if subject is None:
        return JobResult(result="gone")
    if reason := subject.why_skipped(archive.config.summaries.min_steps, forced=lease.forced):
        values = {"status": SummaryStatus.SKIPPED, "reason": reason}
        return JobResult(result="skipped", note=reason, write=partial(_save_without_prose, subject, values))
    if (row := subject.written_before) and subject.is_unchanged and not lease.forced:
        keep = partial(summaries.amend, row=row, values=_basis(subject))
        return JobResult(result="unchanged", note="no model call", write=keep)
    is_urgent = lease.priority is Priority.URGENT
    written = write_summary(archive, subject, reuse=not lease.forced, keep=True, urgent=is_urgent)
    if written.repaired is None:
        return _without_answer(archive, lease, subject, written)
    dropped = f", {len(written.repaired.dropped)} dropped by the checks" if written.repaired.dropped else ""
    values = summary_values(subject, written)
    note = f"{values['outcome'] or subject.prompt.kind}, by {values['provider']}/{values['model']}{dropped}"
    return JobResult(result="ok", note=note, write=partial(_save, subject, values))


def write_summary(archive: Archive, subject: Subject, *, reuse: bool, keep: bool, urgent: bool = False) -> Written:
    """`reuse` takes segments that were summarized before; `keep` stores new ones as soon as they are paid for."""
    session_id = subject.row.id

    def keep_segment(key: str, answer: Answer) -> None:
        if keep:
            with archive.engine.begin() as connection:
                summaries.save_segment(connection, session_id, key, answer)

    known = {}
    if reuse and subject.briefing.segments:
        with archive.engine.connect() as connection:
            known = summaries.segment_answers(connection, session_id)
    entries, local_only = archive.config.summaries.chain, subject.rule.local_only
    writer = Writer(
        archive, entries, subject.prompt, local_only, known_segments=known, keep_segment=keep_segment, urgent=urgent
    )
    return writer.write(subject.briefing)


def summary_values(subject: Subject, written: Written) -> dict[str, Any]:
    """The columns of a summary that a model wrote."""
    return written_values(subject.prompt, written) | {
        "source": subject.source.model_dump(),
        "input_hash": subject.input_hash,
        "coverage": subject.briefing.coverage.model_dump(),
    }


def written_values(prompt: Prompt, written: Written) -> dict[str, Any]:
    assert written.repaired is not None
    asked = {"prompt": prompt.text} if prompt.kind == CUSTOM else {}
    return {
        **storable_json(written.repaired.answer.model_dump(mode="json")),
        "outcome": written.repaired.answer.outcome if prompt.kind == CODING_SESSION else None,
        "sections": storable_json({**asked, **written.sections}),
        "dropped": storable_json([item.model_dump() for item in written.repaired.dropped]),
        "status": SummaryStatus.OK,
        "reason": None,
        "provider": written.last_call.provider,
        "model": written.last_call.model,
        "attempts": [attempt.as_json() for attempt in written.attempts],
        "cost_usd": written.cost_usd,
    }


def waiting_result(archive: Archive, call: ChainResult[Any]) -> JobResult | None:
    """For a call that a cap or a busy provider has put off."""
    if call.wait_seconds is None:
        return None
    result = "capped" if any(attempt.result is Result.CAPPED for attempt in call.attempts) else "waiting"
    # No longer than a turn of beat, so that a cap which has been raised takes effect.
    delay = min(call.wait_seconds, archive.config.summaries.interval_minutes * 60)
    return JobResult(result=result, note=call.why_not(), done=False, delay=delay)


def _without_answer(archive: Archive, lease: Lease, subject: Subject, written: Written) -> JobResult:
    call, interval = written.last_call, archive.config.summaries.interval_minutes * 60
    if waiting := waiting_result(archive, call):
        return waiting
    attempts = [attempt.as_json() for attempt in written.attempts]
    is_barred = subject.rule.local_only and all(attempt.result is Result.SKIPPED for attempt in call.attempts)
    reason = f"{NO_LOCAL_PROVIDER}: {call.why_not()}" if is_barred else call.why_not()
    values = {"status": SummaryStatus.FAILED, "reason": reason, "attempts": attempts}
    # Only a call that was answered can have cost anything, so only that is a reason to sit out some turns.
    answered = any(attempt.output_tokens for attempt in written.attempts)
    delay = interval * min(lease.failures, _MAX_BACKOFF_INTERVALS) if answered else 0
    write = partial(_save_without_prose, subject, values)
    return JobResult(result="failed", note=reason, failed=True, delay=delay, write=write)


def _basis(subject: Subject) -> dict[str, Any]:
    return {
        "revision": subject.row.revision,
        "prompt_hash": subject.prompt.digest,
        "metrics": subject.card.metrics.model_dump(mode="json"),
        "touched": subject.card.touched.model_dump(mode="json"),
    }


def _save_row(subject: Subject, values: dict[str, Any], connection: Connection) -> None:
    summaries.save(connection, subject.row.id, subject.prompt.version, _basis(subject) | values, subject.prompt.kind)


def _save(subject: Subject, values: dict[str, Any], connection: Connection) -> None:
    _save_row(subject, values, connection)
    if subject.prompt.kind != CUSTOM:
        summary_id = subject.prompt.summary_id(subject.row.id)
        jobs.enqueue(connection, JobKind.FACTS, [summary_id])


def _save_without_prose(subject: Subject, values: dict[str, Any], connection: Connection) -> None:
    """An older summary is better than none, so it stays. The job's row tells why it was not rewritten."""
    if subject.written_before and (subject.card.metrics.steps or subject.prompt.kind == CUSTOM):
        return
    if subject.written_before:  # all that it tells of has turned out to be another session's work
        summaries.drop(connection, subject.written_before)
    _save_row(subject, values, connection)
