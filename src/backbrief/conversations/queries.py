"""Queries on applications' conversations. A run never changes once it is stored."""

from collections.abc import Iterator, Mapping
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from backbrief.store.rows import AnyRow
from backbrief.store.tables.conversations import conversation_runs, conversations

conversation, run = conversations.c, conversation_runs.c


_RUNS_AT_ONCE = 20


def save(connection: Connection, session_id: UUID, values: Mapping[str, Any]) -> None:
    statement = insert(conversations).values(session_id=session_id, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=[conversation.session_id], set_=values))


def set_options(connection: Connection, session_id: UUID, options: Mapping[str, Any]) -> None:
    connection.execute(conversations.update().where(conversation.session_id == session_id).values(options=options))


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
