"""Hides sessions and projects from every query of one engine, so that no query has to remember to leave them out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID

import psycopg
from psycopg import sql
from sqlalchemy import Engine, event

from backbrief.store.engine import make_engine
from backbrief.store.tables import ledger, metadata


def engine_without(database_url: str, session_ids: Sequence[UUID], project_ids: Sequence[UUID]) -> Engine:
    """Makes an engine that finds no row of these sessions or projects. The caller disposes of it."""
    engine = make_engine(database_url)
    views = sql.SQL("; ").join(_views({"session_id": session_ids, "project_id": project_ids}))

    @event.listens_for(engine, "connect")
    def create_views(driver: psycopg.Connection[Any], _entry: object) -> None:
        with driver.transaction():
            driver.execute(views)

    return engine


def _views(hidden: Mapping[str, Sequence[UUID]]) -> Iterator[sql.Composed]:
    """Yields a temporary view for each table that names a session or a project. Postgres finds it before the table."""
    own_ids = {ledger.sessions: {"id": hidden["session_id"]}, ledger.projects: {"id": hidden["project_id"]}}
    for table in metadata.tables.values():
        conditions = [
            sql.SQL("({0} IS NULL OR {0} <> ALL({1}::uuid[]))").format(sql.Identifier(column), list(ids))
            for column, ids in {**hidden, **own_ids.get(table, {})}.items()
            if column in table.c
        ]
        if conditions:
            view = sql.SQL("CREATE TEMPORARY VIEW {0} AS SELECT * FROM {0} WHERE {1}")
            yield view.format(sql.Identifier(table.name), sql.SQL(" AND ").join(conditions))
