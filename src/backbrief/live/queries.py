"""Queries on running processes. Every time here is the database's."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Text, cast, delete, exists, func, or_, select, update
from sqlalchemy.dialects.postgresql import insert

from backbrief.jobs.queries import is_leased, job
from backbrief.schemas.event import APP, Kind, Notice, Standing
from backbrief.schemas.job import JobKind
from backbrief.schemas.live import HEARTBEAT_SECONDS
from backbrief.store.locks import lock
from backbrief.store.rows import AnyRow
from backbrief.store.tables.jobs import jobs
from backbrief.store.tables.ledger import messages, sessions, sources
from backbrief.store.tables.live import live_processes

SILENCE = timedelta(seconds=HEARTBEAT_SECONDS * 4.5)
STILL_GROWING = timedelta(minutes=10)

process, session, message = live_processes.c, sessions.c, messages.c

_ROW = select(live_processes, func.now().label("now"))
_has_ended = exists().where(
    job.kind == JobKind.ENDED, job.subject == cast(session.id, Text), job.owed_since >= session.ended_at
)
_GROWING = select(session.id).where(
    session.active_at.between(func.now() - STILL_GROWING, func.now() + STILL_GROWING),
    session.ended_at.is_not(None),
    ~session.subagent,
    session.harness != APP,
    ~_has_ended,
)
_is_current = or_(
    process.session_id.in_(_GROWING), process.session_id.is_(None) & (process.seen_at > func.now() - SILENCE)
)


def hold(connection: Connection, process_id: UUID) -> AnyRow | None:
    """Locks the id, which may have no row yet."""
    lock(connection, f"live:{process_id}")
    return connection.execute(_ROW.where(process.id == process_id)).first()


def save(connection: Connection, process_id: UUID, values: dict[str, Any]) -> AnyRow:
    statement = insert(live_processes).values(id=process_id, **values)
    statement = statement.on_conflict_do_update(index_elements=[process.id], set_=values)
    return connection.execute(statement.returning(live_processes, func.now().label("now"))).one()


def change(connection: Connection, process_id: UUID, **values: Any) -> None:
    connection.execute(update(live_processes).where(process.id == process_id).values(values))


def drop(connection: Connection, process_id: UUID) -> None:
    connection.execute(delete(live_processes).where(process.id == process_id))


def current(connection: Connection) -> Sequence[AnyRow]:
    return connection.execute(_ROW.where(_is_current).order_by(process.state_since, process.id)).all()


def drop_gone(connection: Connection) -> int:
    """With their jobs, which would otherwise pile up, one for each process that ever ran."""
    count = connection.execute(delete(live_processes).where(_is_current.is_not(True))).rowcount
    is_orphan = job.subject.not_in(select(cast(process.id, Text)))
    connection.execute(delete(jobs).where(job.kind == JobKind.LIVE, is_orphan, ~is_leased))
    return count


def growing_sessions(connection: Connection) -> Sequence[UUID]:
    return connection.scalars(_GROWING).all()


def last_seqs(connection: Connection, session_id: UUID, count: int) -> list[int]:
    """In the order in which they happened."""
    latest = select(message.seq).where(message.session_id == session_id, message.standing == Standing.LIVE)
    return list(connection.scalars(latest.order_by(message.ordinal.desc()).limit(count)))[::-1]


def has_prompt(connection: Connection, session_id: UUID) -> bool:
    is_typed = or_(message.kind == Kind.PROMPT, message.detail["notice"].astext == Notice.SLASH_COMMAND)
    return bool(connection.scalar(select(exists().where(message.session_id == session_id, is_typed))))


def growing_sources(connection: Connection, host: str) -> Sequence[AnyRow]:
    """This host's files that brought the latest event of a growing session."""
    latest = (message.session_id == session.id) & (message.seq == session.last_seq)
    wanted = _GROWING.with_only_columns(message.source_id).select_from(sessions.join(messages, latest))
    return connection.execute(select(sources).where(sources.c.host == host, sources.c.id.in_(wanted))).all()
