"""Queries on conversations' rolling summaries, and how far each has read."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import Connection, func, select

from backbrief.schemas.conversation import Options
from backbrief.store.rows import fetch_one
from backbrief.store.tables.conversations import conversations
from backbrief.store.tables.derived import summaries
from backbrief.summaries.queries import SummaryRow, summary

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


@dataclass(frozen=True, slots=True)
class ConversationRow:
    """A row of `conversations`, with the number of runs that its summary covers."""

    session_id: UUID
    owner: UUID
    options: Options
    open_calls: dict[str, list[int]]
    last_run: int
    last_meaningful_run: int
    last_instructed_run: int
    runs_covered: int


def get_conversation(connection: Connection, session_id: UUID) -> ConversationRow | None:
    query = select(conversations, _runs_covered.label("runs_covered"))
    return fetch_one(connection, ConversationRow, query.where(conversation.session_id == session_id))


def behind(connection: Connection, owner: UUID) -> Sequence[UUID]:
    """An owner's conversations that have a meaningful run which no summary covers."""
    lacking = (conversation.owner == owner, conversation.last_meaningful_run > _runs_covered)
    return connection.scalars(select(conversation.session_id).where(*lacking).order_by(conversation.session_id)).all()


def rolling_summary(connection: Connection, session_id: UUID) -> SummaryRow | None:
    return fetch_one(connection, SummaryRow, select(summaries).where(summary.session_id == session_id, _is_rolling))


def drop_rolling_summaries(connection: Connection, session_id: UUID, *, but: UUID) -> None:
    """Deletes a conversation's other rolling summaries, which a change of format leaves behind."""
    connection.execute(summaries.delete().where(summary.session_id == session_id, _is_rolling, summary.id != but))
