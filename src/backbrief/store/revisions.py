"""Which schemas this program knows, and the refusal of any other. Alembic is not imported: every command comes here."""

import time
from functools import cache
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import Engine, event
from sqlalchemy.pool import ConnectionPoolEntry

from backbrief.schemas.errors import UnavailableError

MIGRATIONS = Path(__file__).with_name("migrations")

_RECHECK_SECONDS = 5


@cache
def known_revisions() -> tuple[str, ...]:
    """Lists the revisions, oldest first. A migration's file is named for its revision."""
    return tuple(sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py")))


def require_known(revision: str | None) -> None:
    if revision is not None and revision not in known_revisions():
        raise UnavailableError(
            f"This archive (schema {revision}) was written by a newer Backbrief. "
            f"Upgrade this one, which knows schemas up to {known_revisions()[-1]}."
        )


def refuse_newer_schema(engine: Engine) -> Engine:
    """Makes the engine refuse a newer schema, also one that another machine migrates to while this process runs."""
    event.listen(engine, "checkout", _check)
    return engine


def _check(driver: psycopg.Connection[Any], entry: ConnectionPoolEntry, _proxy: object) -> None:
    if time.monotonic() < entry.info.get("revision_holds_until", 0):
        return
    with driver.transaction():
        if driver.execute("SELECT 1 WHERE to_regclass('alembic_version') IS NOT NULL").fetchone():
            for (revision,) in driver.execute("SELECT version_num FROM alembic_version").fetchall():
                require_known(revision)
    entry.info["revision_holds_until"] = time.monotonic() + _RECHECK_SECONDS
