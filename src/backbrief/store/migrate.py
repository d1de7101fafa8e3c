"""Brings a database to this program's schema."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Connection, Engine

from backbrief.store.locks import lock
from backbrief.store.revisions import MIGRATIONS, require_known


def migrate(engine: Engine, target: str = "head") -> tuple[str | None, str | None]:
    """Returns the revisions before and after. All of it is one transaction, and one machine at a time."""
    with engine.begin() as connection:
        hold_schema(connection)
        before = revision_of(connection)
        upgrade(connection, target)
        return before, revision_of(connection)


def hold_schema(connection: Connection, *, shared: bool = False) -> None:
    """No other migration runs until the transaction ends."""
    lock(connection, "migrate", shared=shared)


def revision_of(connection: Connection) -> str | None:
    """None for a database with no archive in it. Refuses one that is newer than this program."""
    revision = MigrationContext.configure(connection).get_current_revision()
    require_known(revision)
    return revision


def upgrade(connection: Connection, target: str = "head") -> None:
    """Within the caller's transaction, which holds the schema."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, target)
