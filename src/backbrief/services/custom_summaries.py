"""Summaries to a person's own prompt. The job names only the summary's id, so the prompt never passes the broker."""

from uuid import UUID

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from backbrief.core.intake import storable
from backbrief.core.summary.prompt import Prompt, custom_prompt
from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.job import JobKind, Lease, Priority
from backbrief.services import broker
from backbrief.services.archive import Archive
from backbrief.services.summarizing import load_subject, summarize
from backbrief.services.work import Verdict
from backbrief.store import jobs
from backbrief.store.tables.derived import summary_requests

MAX_PROMPT_CHARS = 4_000


def prompt_from(archive: Archive, text: str) -> Prompt:
    if not text.strip():
        raise BackbriefError("The prompt is empty. Say what the summary should tell you.")
    if len(text) > MAX_PROMPT_CHARS:
        raise BackbriefError(f"The prompt has {len(text):,} characters, and may have {MAX_PROMPT_CHARS:,}.")
    return custom_prompt(archive.redactor.redact(storable(text.replace("\r\n", "\n"))))


def enqueue(archive: Archive, session_id: UUID, prompt: Prompt, *, force: bool = False) -> UUID:
    """Returns the summary's id, which is also its job's subject."""
    summary_id = prompt.summary_id(session_id)
    request = insert(summary_requests).values(id=summary_id, session_id=session_id, prompt=prompt.text)
    with archive.engine.begin() as connection:
        connection.execute(request.on_conflict_do_nothing())
        jobs.want_now(connection, JobKind.CUSTOM, [summary_id], Priority.URGENT, force=force)
    broker.publish(archive)
    return summary_id


def custom_job(archive: Archive, lease: Lease) -> Verdict:
    with archive.engine.connect() as connection:
        request = connection.execute(select(summary_requests).where(summary_requests.c.id == lease.subject)).first()
    subject = load_subject(archive, request.session_id, custom_prompt(request.prompt)) if request else None
    return summarize(archive, lease, subject)
