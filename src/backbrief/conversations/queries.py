"""Queries on applications' conversations. A run never changes once it is stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from backbrief.schemas.conversation import Message
from backbrief.store.rows import fetch_all, fetch_one
from backbrief.store.tables.conversations import conversation_runs, conversations

conversation, run = conversations.c, conversation_runs.c


_RUNS_AT_ONCE = 20


@dataclass(frozen=True, slots=True)
class RunIdentity:
    """What tells a retry of a run from another run under the same id."""

    number: int
    sha256: str


@dataclass(frozen=True, slots=True)
class RunMessages:
    """A run's messages, and the number of its first event in the ledger."""

    messages: list[Message]
    first_seq: int


def save(connection: Connection, session_id: UUID, values: Mapping[str, Any]) -> None:
    statement = insert(conversations).values(session_id=session_id, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=[conversation.session_id], set_=values))


def set_options(connection: Connection, session_id: UUID, options: Mapping[str, Any]) -> None:
    connection.execute(conversations.update().where(conversation.session_id == session_id).values(options=options))


def find_run(connection: Connection, session_id: UUID, key: UUID) -> RunIdentity | None:
    query = select(run.number, run.sha256).where(run.session_id == session_id, run.key == key)
    return fetch_one(connection, RunIdentity, query)


def add_run(connection: Connection, session_id: UUID, values: Mapping[str, Any]) -> None:
    connection.execute(insert(conversation_runs).values(session_id=session_id, **values))


def read_runs(connection: Connection, session_id: UUID, first: int, last: int) -> Iterator[RunMessages]:
    """Yields runs in order, fetching a few at a time, so that a reader who stops early pays for no long backlog."""
    query = select(run.messages, run.first_seq).where(run.session_id == session_id).order_by(run.number)
    for start in range(first, last + 1, _RUNS_AT_ONCE):
        yield from fetch_all(
            connection, RunMessages, query.where(run.number.between(start, min(start + _RUNS_AT_ONCE - 1, last)))
        )


def first_with_all_calls(connection: Connection, session_id: UUID, first: int, last: int) -> int:
    """Goes back from `first` until the runs from there to `last` hold the call of each of their results."""
    earliest = select(func.min(run.answers_run)).where(run.session_id == session_id)
    while (found := connection.scalar(earliest.where(run.number.between(first, last)))) and found < first:
        first, last = found, first - 1
    return first
