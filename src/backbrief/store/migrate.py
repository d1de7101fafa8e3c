"""Brings a database to this program's schema."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Connection, Engine

from backbrief.store.locks import lock
from backbrief.store.revisions import MIGRATIONS, require_known


def migrate(engine: Engine, target: str = "head") -> tuple[str | None, str | None]:
    """Migrates in one transaction, one machine at a time. Returns the revisions before and after."""
    with engine.begin() as connection:
        lock_schema(connection)
        before = revision_of(connection)
        upgrade(connection, target)
        return before, revision_of(connection)


def lock_schema(connection: Connection, *, shared: bool = False) -> None:
    """Keeps other migrations out until the transaction ends."""
    lock(connection, "migrate", shared=shared)


def revision_of(connection: Connection) -> str | None:
    """Returns the schema's revision, or None if there is no archive. Refuses one that is newer than this program."""
    revision = MigrationContext.configure(connection).get_current_revision()
    require_known(revision)
    return revision


def upgrade(connection: Connection, target: str = "head") -> None:
    """Runs the migrations in the caller's transaction, which has locked the schema."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, target)
