"""Chooses the sessions to summarize, and asks for one job each."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, Select, Text, and_, cast, func, or_, select

from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.job import JobKind, Priority
from backbrief.services import broker
from backbrief.services.archive import Archive
from backbrief.services.ledger import priority_at
from backbrief.services.prompts import load_prompt
from backbrief.store import jobs, sessions, summaries
from backbrief.store.jobs import job
from backbrief.store.locks import lock
from backbrief.store.sessions import session
from backbrief.store.tables import derived, ledger
from backbrief.store.tables.jobs import jobs as job_table

# Longer than any transcript is old, and short enough for Postgres to subtract from today.
_MAX_HOURS = 24 * 365 * 200


@dataclass(frozen=True)
class Backlog:
    """Sessions with no current summary."""

    due: list[UUID]
    """Newest first, within the limit."""
    beyond_limit: int
    active: int
    older: int
    oldest_hours: float


def hours_ago(hours: float) -> ColumnElement[Any]:
    return func.now() - timedelta(hours=min(hours, _MAX_HOURS))


def tick(archive: Archive) -> int:
    """Beat's turn. It leaves alone what is already owed, and what failed too recently."""
    rules = archive.config.summaries
    untried = or_(job.subject.is_(None), and_(~jobs.is_owed, or_(job.failures == 0, job.due_at <= func.now())))
    due = _lacking(archive).where(_is_quiet(archive), _is_in_reach(rules.since_hours), untried)
    with archive.engine.begin() as connection:
        # Two beats then ask for a session once between them.
        lock(connection, "tick")
        # Sessions that keep failing must not use up every turn.
        order = (func.coalesce(job.failures, 0), session.active_at.desc())
        chosen = list(connection.scalars(due.order_by(*order).limit(rules.max_per_run)))
        _want(archive, connection, chosen)
    broker.publish(archive)
    return len(chosen)


def backlog(archive: Archive, since_hours: float, limit: int) -> Backlog:
    quiet, in_reach = _is_quiet(archive), _is_in_reach(since_hours)
    lacking = _lacking(archive)
    counts = lacking.with_only_columns(
        func.count().filter(quiet, in_reach),
        func.count().filter(~quiet),
        func.count().filter(quiet, ~in_reach),
        func.now() - func.min(session.active_at),
    )
    with archive.engine.connect() as connection:
        due = list(connection.scalars(lacking.where(quiet, in_reach).order_by(session.active_at.desc()).limit(limit)))
        total, active, older, age = connection.execute(counts).one()
    return Backlog(due, total - len(due), active, older, age / timedelta(hours=1) if age else 0)


def enqueue(archive: Archive, session_ids: list[UUID], *, force: bool = False, urgent: bool = False) -> None:
    """For a person's request, which does not wait out a back-off."""
    with archive.engine.begin() as connection:
        if urgent:
            jobs.want(connection, JobKind.SUMMARIZE, session_ids, Priority.URGENT, force=force)
        else:
            _want(archive, connection, session_ids, force=force)
        jobs.hurry(connection, jobs.named(JobKind.SUMMARIZE, session_ids))
    broker.publish(archive)


def summarizable(archive: Archive, name: str) -> UUID:
    with archive.engine.connect() as connection:
        row = sessions.find(connection, name)
    if row.subagent:
        parent = f": summarize {row.parent_id}" if row.parent_id else ""
        raise BackbriefError(f"{name} is a subagent, whose work is summarized with its parent's{parent}.")
    session_id: UUID = row.id
    return session_id


def _want(archive: Archive, connection: Connection, session_ids: list[UUID], *, force: bool = False) -> None:
    rows = connection.execute(select(session.id, session.active_at).where(session.id == func.any(session_ids)))
    priorities = {row.id: priority_at(archive, row.active_at) for row in rows}
    for priority in Priority:
        chosen = (session_id for session_id in session_ids if priorities.get(session_id) == priority)
        jobs.want(connection, JobKind.SUMMARIZE, chosen, priority, force=force)


def _lacking(archive: Archive) -> Select[Any]:
    prompt = load_prompt(archive.settings)
    tables = ledger.sessions.outerjoin(derived.summaries, summaries.of_version(prompt.version)).outerjoin(
        job_table, and_(job.kind == JobKind.SUMMARIZE, job.subject == cast(session.id, Text))
    )
    current = summaries.is_current(prompt, archive.config.summaries.min_steps)
    return select(session.id).select_from(tables).where(~session.subagent, ~current)


def _is_quiet(archive: Archive) -> ColumnElement[bool]:
    return session.active_at <= hours_ago(archive.config.summaries.quiet_minutes / 60)


def _is_in_reach(since_hours: float) -> ColumnElement[bool]:
    """A session whose chain failed stays in reach however old it grows."""
    return or_(session.active_at >= hours_ago(since_hours), func.coalesce(job.failures, 0) > 0)
