"""Alembic's entry point. `backbrief migrate` hands it a connection; the `alembic` command uses DATABASE_URL."""

import os

from alembic import context
from sqlalchemy import Connection

from backbrief.store.engine import make_engine
from backbrief.store.tables import metadata


def _run(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    _run(given)
else:
    engine = make_engine(os.environ["DATABASE_URL"])
    with engine.begin() as opened:
        _run(opened)
    engine.dispose()
