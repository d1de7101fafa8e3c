"""Queries on conversations' rolling summaries, and how far each has read."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Connection, func, select

from backbrief.store.rows import AnyRow
from backbrief.store.tables.conversations import conversations
from backbrief.store.tables.derived import summaries
from backbrief.summaries.queries import summary

conversation = conversations.c

PLACE_KEYS = ("runs_read", "events_read", "chars_read")
"""How far a rolling summary has read. They are keys of its `coverage`, so they cannot outlive it."""

_is_rolling = summary.coverage.has_key("runs_read")
_runs_covered = func.coalesce(
    select(func.max(summary.coverage["runs_read"].as_integer()))
    .where(summary.session_id == conversation.session_id, _is_rolling)
    .scalar_subquery(),
    0,
)


def get_conversation(connection: Connection, session_id: UUID) -> AnyRow | None:
    query = select(conversations, _runs_covered.label("runs_covered"))
    return connection.execute(query.where(conversation.session_id == session_id)).first()


def behind(connection: Connection, owner: UUID) -> Sequence[UUID]:
    """An owner's conversations that have a meaningful run which no summary covers."""
    lacking = (conversation.owner == owner, conversation.last_meaningful_run > _runs_covered)
    return connection.scalars(select(conversation.session_id).where(*lacking).order_by(conversation.session_id)).all()


def rolling_summary(connection: Connection, session_id: UUID) -> AnyRow | None:
    return connection.execute(select(summaries).where(summary.session_id == session_id, _is_rolling)).first()


def drop_rolling_summaries(connection: Connection, session_id: UUID, *, but: UUID) -> None:
    """A conversation has one, also after a change of format."""
    connection.execute(summaries.delete().where(summary.session_id == session_id, _is_rolling, summary.id != but))
