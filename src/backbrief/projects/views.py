"""The endpoint about projects. Its docstring describes its route."""

from backbrief.context import Archive
from backbrief.projects.queries import listed
from backbrief.schemas.project import ListedProject


def projects(archive: Archive) -> list[ListedProject]:
    """Every project, by name, with its remote, its folders and its number of sessions."""
    with archive.engine.connect() as connection:
        return listed(connection)
