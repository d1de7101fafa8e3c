"""`migrate`: brings the archive to this version's schema."""

from backbrief.local.addresses import database_url
from backbrief.settings import Settings
from backbrief.store.engine import make_engine
from backbrief.store.migrate import migrate


def migrate_archive(settings: Settings) -> tuple[str | None, str | None]:
    """Migrates the archive, and returns the schema's revision before and after."""
    return migrate(make_engine(database_url(settings)))
