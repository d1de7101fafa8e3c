"""Brings a database to this program's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Engine

from backbrief.schemas.errors import BackbriefError
from backbrief.store.locks import lock


def migrate(engine: Engine, target: str = "head") -> tuple[str | None, str | None]:
    """Returns the revisions before and after. All of it is one transaction, and one machine at a time."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with engine.begin() as connection:
        lock(connection, "migrate")
        before = MigrationContext.configure(connection).get_current_revision()
        if before is not None and before not in known:
            raise BackbriefError(f"This archive (schema {before}) was written by a newer Backbrief. Upgrade this one.")
        config.attributes["connection"] = connection
        command.upgrade(config, target)
        return before, MigrationContext.configure(connection).get_current_revision()
