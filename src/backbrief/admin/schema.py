"""`migrate`: brings the archive to this version's schema."""

from backbrief.context import open_archive
from backbrief.projects.regroup import regroup
from backbrief.settings import Settings
from backbrief.store.migrate import migrate


def migrate_archive(settings: Settings) -> tuple[str | None, str | None]:
    """Migrates the archive and regroups its projects. Returns the schema's revision before and after."""
    archive = open_archive(settings)
    revisions = migrate(archive.engine)
    regroup(archive)
    return revisions
