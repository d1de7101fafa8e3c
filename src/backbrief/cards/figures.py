"""Keeps the copy of a card's figures in its session's summaries current."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Executable, bindparam, func, update

from backbrief.store.locks import lock_all
from backbrief.store.tables.derived import cards, summaries

summary = summaries.c

_COPY_FIGURES = (
    update(summaries)
    .where(summary.session_id == func.any(bindparam("of_sessions")), cards.c.session_id == summary.session_id)
    .where(cards.c.revision >= summary.revision)
    .values(touched=cards.c.touched, metrics=cards.c.metrics)
)


def write_and_copy_figures(
    connection: Connection, session_ids: Sequence[UUID], write: Executable, parameters: Mapping[str, Any] | None = None
) -> None:
    """Runs a write to cards or summaries, then copies each card's figures into its session's summaries."""
    # Without the lock, a card and a summary that are written at once would each miss the other.
    lock_all(connection, (f"figures:{session_id}" for session_id in session_ids))
    connection.execute(write, parameters)
    connection.execute(_COPY_FIGURES, {"of_sessions": list(session_ids)})
