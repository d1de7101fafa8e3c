"""Queries on applications' conversations. A run never changes once it is stored."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from backbrief.store.rows import AnyRow
from backbrief.store.summaries import summary
from backbrief.store.tables.conversations import conversation_runs, conversations
from backbrief.store.tables.derived import summaries

conversation, run = conversations.c, conversation_runs.c

PLACE_KEYS = ("runs_read", "events_read", "chars_read")
"""How far a rolling summary has read. They are keys of its `coverage`, so they cannot outlive it."""

_is_rolling = summary.coverage.has_key("runs_read")
_runs_covered = func.coalesce(
    select(func.max(summary.coverage["runs_read"].as_integer()))
    .where(summary.session_id == conversation.session_id, _is_rolling)
    .scalar_subquery(),
    0,
)
_RUNS_AT_ONCE = 20


def get(connection: Connection, session_id: UUID) -> AnyRow | None:
    query = select(conversations, _runs_covered.label("runs_covered"))
    return connection.execute(query.where(conversation.session_id == session_id)).first()


def save(connection: Connection, session_id: UUID, values: Mapping[str, Any]) -> None:
    statement = insert(conversations).values(session_id=session_id, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=[conversation.session_id], set_=values))


def set_options(connection: Connection, session_id: UUID, options: Mapping[str, Any]) -> None:
    connection.execute(conversations.update().where(conversation.session_id == session_id).values(options=options))


def behind(connection: Connection, owner: UUID) -> Sequence[UUID]:
    """An owner's conversations that have a meaningful run which no summary covers."""
    lacking = (conversation.owner == owner, conversation.last_meaningful_run > _runs_covered)
    return connection.scalars(select(conversation.session_id).where(*lacking).order_by(conversation.session_id)).all()


def find_run(connection: Connection, session_id: UUID, key: UUID) -> AnyRow | None:
    query = select(run.number, run.sha256).where(run.session_id == session_id, run.key == key)
    return connection.execute(query).first()


def add_run(connection: Connection, session_id: UUID, values: Mapping[str, Any]) -> None:
    connection.execute(insert(conversation_runs).values(session_id=session_id, **values))


def read_runs(connection: Connection, session_id: UUID, first: int, last: int) -> Iterator[AnyRow]:
    """A few at a time, so that a reader who stops early has not paid for a long backlog."""
    query = select(run.messages, run.first_seq).where(run.session_id == session_id).order_by(run.number)
    for start in range(first, last + 1, _RUNS_AT_ONCE):
        yield from connection.execute(
            query.where(run.number.between(start, min(start + _RUNS_AT_ONCE - 1, last)))
        ).all()


def first_with_all_calls(connection: Connection, session_id: UUID, first: int, last: int) -> int:
    """Goes back from `first` until the runs from there to `last` hold the call of each of their results."""
    earliest = select(func.min(run.answers_run)).where(run.session_id == session_id)
    while (found := connection.scalar(earliest.where(run.number.between(first, last)))) and found < first:
        first, last = found, first - 1
    return first


def rolling_summary(connection: Connection, session_id: UUID) -> AnyRow | None:
    return connection.execute(select(summaries).where(summary.session_id == session_id, _is_rolling)).first()


def drop_rolling_summaries(connection: Connection, session_id: UUID, *, but: UUID) -> None:
    """A conversation has one, also after a change of format."""
    connection.execute(summaries.delete().where(summary.session_id == session_id, _is_rolling, summary.id != but))
