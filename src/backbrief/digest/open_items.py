"""What summaries left open, until a person closes it."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field
from sqlalchemy import Connection, func, select, tuple_
from sqlalchemy.dialects.postgresql import insert

from backbrief.context import Archive
from backbrief.core.standup.items import items_of, seq_of, still_open
from backbrief.digest.queries import closures, is_shown_summary
from backbrief.harnesses.resuming import resume_command
from backbrief.ledger.filters import Filters, filter_conditions
from backbrief.ledger.queries import forgetting, sessions
from backbrief.ledger.queries.events import message
from backbrief.ledger.queries.sessions import session
from backbrief.schemas.errors import BackbriefError, NotFoundError
from backbrief.schemas.standup import ClosedItem, Item, OpenItem, OpenItems
from backbrief.schemas.views import Limit, Span
from backbrief.store.rows import AnySelect, fetch_all, tune_for_report
from backbrief.store.tables import derived, ledger
from backbrief.store.tables.reports import closed_items
from backbrief.summaries.queries import summary

_ITEM_ID = re.compile(r"([0-9a-f]{8})(?:-[0-9a-f]{0,5})?")


@dataclass(frozen=True, slots=True)
class _SessionWithItems:
    id: UUID
    harness: str
    native_id: str
    host: str
    cwd: str | None
    active_at: datetime
    project: str | None
    open_items: list[dict[str, Any]]


def open_items(
    archive: Archive,
    *,
    project: str | None = None,
    harness: str | None = None,
    host: str | None = None,
    hours: Span | None = None,
    limit: Limit = 50,
    offset: Annotated[int, Field(ge=0, le=10**10)] = 0,
) -> OpenItems:
    """What summaries left open and nobody has closed, from the newest session back."""
    with archive.engine.connect() as connection:
        tune_for_report(connection)
        chosen = filter_conditions(connection, Filters(project=project, harness=harness, host=host, since_hours=hours))
        query, closed = _with_items(archive).where(*chosen), closures(connection)

        def remaining(row: _SessionWithItems) -> list[Item]:
            return still_open(items_of(row.id, row.open_items), closed.get(row.id, ()))

        total = connection.scalar(query.with_only_columns(func.sum(func.jsonb_array_length(summary.open_items)))) or 0
        if closed:
            decided = fetch_all(connection, _SessionWithItems, query.where(session.id == func.any(list(closed))))
            total -= sum(len(row.open_items) - len(remaining(row)) for row in decided)
        newest = query.order_by(session.active_at.desc(), session.id).limit(offset + limit + len(closed))
        rows = fetch_all(connection, _SessionWithItems, newest)
        page = [(row, item) for row in rows for item in remaining(row)][offset : offset + limit]
        return OpenItems(total=total, items=_described(connection, page))


def close_item(archive: Archive, name: str) -> ClosedItem:
    """Closes an item, named by its id or as much of it as no other has. Closing one twice changes nothing."""
    name = name.strip().lower()
    missing = NotFoundError("No open item has that id. `backbrief open` lists them, under ids like 3f9a1c2e-7b01d.")
    if not (parts := _ITEM_ID.fullmatch(name)):
        raise missing
    lowest, highest = (UUID(parts[1].ljust(32, digit)) for digit in "0f")
    candidates = _with_items(archive).where(session.id.between(lowest, highest))
    earlier = select(closed_items).where(closed_items.c.session_id.between(lowest, highest))
    with archive.engine.begin() as connection:
        forgetting.hold_off_forgetting(connection, [])
        found = [
            (row.id, item, items)
            for row in fetch_all(connection, _SessionWithItems, candidates)
            for items in [items_of(row.id, row.open_items)]
            for item in items
            if item.id.startswith(name)
        ]
        if len({item.id for _, item, _ in found}) > 1:  # an item that a summary gives twice has one id
            raise BackbriefError(f"{name} fits more than one item: {', '.join(item.id for _, item, _ in found)}.")
        for session_id, item, items in found:
            name, siblings = item.id, [each.model_dump() for each in items if each is not item]
            values = {"session_id": session_id, "id": item.id, "item": item.model_dump(), "siblings": siblings}
            connection.execute(insert(closed_items).values(values).on_conflict_do_nothing())
        if (row := connection.execute(earlier.where(closed_items.c.id == name)).first()) is None:
            raise missing
    return ClosedItem(**row.item, session_id=row.session_id, closed_at=row.closed_at)


def _with_items(archive: Archive) -> AnySelect:
    tables = sessions.with_project.join(derived.summaries, summary.session_id == session.id)
    about = (session.id, session.harness, session.native_id, session.host, session.cwd, session.active_at)
    query = select(*about, ledger.projects.c.name.label("project"), summary.open_items).select_from(tables)
    return query.where(summary.open_items != [], is_shown_summary(archive.config.summaries.prompt_version))


def _described(connection: Connection, page: list[tuple[_SessionWithItems, Item]]) -> list[OpenItem]:
    firsts = [min(map(seq_of, item.refs), default=0) for _, item in page]
    times: dict[tuple[UUID, int], datetime | None] = {}
    if page:
        cited = select(func.unnest([row.id for row, _ in page]), func.unnest(firsts))
        query = select(message.session_id, message.seq, message.at).where(
            tuple_(message.session_id, message.seq).in_(cited)
        )
        times = {(session_id, seq): at for session_id, seq, at in connection.execute(query)}
    now = datetime.now(UTC)
    return [
        OpenItem(
            **item.model_dump(),
            **{name: getattr(row, name) for name in ("project", "harness", "host")},
            session_id=row.id,
            opened_at=(opened := times.get((row.id, first)) or row.active_at),
            age_s=max(round((now - opened).total_seconds()), 0),
            resume=resume_command(row.harness, row.native_id, row.cwd),
        )
        for (row, item), first in zip(page, firsts, strict=True)
    ]
