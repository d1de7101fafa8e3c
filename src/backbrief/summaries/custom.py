"""Summaries to a person's own prompt. The job names only the summary's id, so the prompt never passes the broker."""

from uuid import UUID

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from backbrief.context import Archive
from backbrief.core.storable import storable
from backbrief.core.summary.prompt import Prompt, custom_prompt
from backbrief.jobs import broker
from backbrief.jobs import queries as jobs
from backbrief.jobs.results import JobResult
from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.job import JobKind, Lease, Priority
from backbrief.store.tables.derived import summary_requests
from backbrief.summaries.inputs import load_input
from backbrief.summaries.job import summarize

MAX_PROMPT_CHARS = 4_000


def prompt_from(archive: Archive, text: str) -> Prompt:
    if not text.strip():
        raise BackbriefError("The prompt is empty. Say what the summary should tell you.")
    if len(text) > MAX_PROMPT_CHARS:
        raise BackbriefError(f"The prompt has {len(text):,} characters, and may have {MAX_PROMPT_CHARS:,}.")
    return custom_prompt(archive.redactor.redact(storable(text.replace("\r\n", "\n"))))


def enqueue(archive: Archive, session_id: UUID, prompt: Prompt, *, force: bool = False) -> UUID:
    """Enqueues a custom summary. Returns its id, which is also its job's subject."""
    summary_id = prompt.summary_id(session_id)
    request = insert(summary_requests).values(id=summary_id, session_id=session_id, prompt=prompt.text)
    with archive.engine.begin() as connection:
        connection.execute(request.on_conflict_do_nothing())
        jobs.enqueue_now(connection, JobKind.CUSTOM, [summary_id], Priority.URGENT, force=force)
    broker.publish(archive)
    return summary_id


def custom_job(archive: Archive, lease: Lease) -> JobResult:
    with archive.engine.connect() as connection:
        request = connection.execute(select(summary_requests).where(summary_requests.c.id == lease.subject)).first()
    inputs = load_input(archive, request.session_id, custom_prompt(request.prompt)) if request else None
    return summarize(archive, lease, inputs)
