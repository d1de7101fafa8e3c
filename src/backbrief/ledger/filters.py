"""Narrows a query to some of the sessions."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, select

from backbrief.ledger.queries.projects import in_project
from backbrief.ledger.queries.sessions import session
from backbrief.schemas.errors import NotFoundError
from backbrief.store.rows import hours_ago
from backbrief.store.tables import derived
from backbrief.store.tables.ledger import projects


@dataclass(frozen=True, kw_only=True)
class Filters:
    project: str | None = None
    harness: str | None = None
    host: str | None = None
    since_hours: float | None = None
    unverified: bool = False
    subagents: bool = False
    also: tuple[Any, ...] = ()
    """Further conditions, on the sessions' own columns."""


def filter_conditions(connection: Connection, filters: Filters) -> list[Any]:
    """Builds the filters' conditions. The query joins sessions to projects and, for `unverified`, to cards."""
    conditions: list[Any] = [] if filters.subagents else [~session.subagent]
    if filters.project:
        if not connection.scalar(select(func.count()).select_from(projects).where(in_project(filters.project))):
            raise NotFoundError(f"Project not found: {filters.project}. `backbrief projects` lists them.")
        conditions.append(in_project(filters.project))
    for column, value in ((session.harness, filters.harness), (session.host, filters.host)):
        if value:
            conditions.append(func.lower(column) == value.lower())
    if filters.since_hours is not None:
        conditions.append(session.active_at >= hours_ago(filters.since_hours))
    if filters.unverified:
        conditions.append(derived.cards.c.unverified > 0)
    return [*conditions, *filters.also]
