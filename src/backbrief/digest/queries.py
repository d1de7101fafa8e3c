"""The summary that speaks for a session, and the open items of it that a person has closed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, and_, exists, func, or_, select, tuple_

from backbrief.core.standup.items import Closure
from backbrief.schemas.standup import Item
from backbrief.schemas.summary import SummaryStatus
from backbrief.store.tables.derived import summaries
from backbrief.store.tables.reports import closed_items
from backbrief.summaries.queries import is_own_kind, summary


def is_shown_summary(version: str, kind: ColumnElement[str] | None = None) -> ColumnElement[bool]:
    """Picks a session's summary of its own kind: this prompt's or, if that has no prose, the latest that has."""
    other = summaries.alias("other").c
    is_better = and_(
        other.session_id == summary.session_id,
        other.kind == summary.kind,
        other.status == SummaryStatus.OK,
        or_(
            other.prompt_version == version, tuple_(other.updated_at, other.id) > tuple_(summary.updated_at, summary.id)
        ),
    )
    written = and_(is_own_kind() if kind is None else summary.kind == kind, summary.status == SummaryStatus.OK)
    return and_(written, or_(summary.prompt_version == version, ~exists().where(is_better)))


def closures(connection: Connection, session_ids: Sequence[UUID] | None = None) -> Mapping[UUID, list[Closure]]:
    """Reads the items that a person has closed, by session."""
    chosen = [] if session_ids is None else [closed_items.c.session_id == func.any(list(session_ids))]
    found = defaultdict(list)
    for row in connection.execute(select(closed_items).where(*chosen)):
        found[row.session_id].append(Closure(Item(**row.item), [Item(**each) for each in row.siblings]))
    return found
