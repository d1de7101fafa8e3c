"""`projects merge`: makes two projects one, for good."""

from uuid import UUID

from sqlalchemy import Connection

from backbrief.context import Archive
from backbrief.ledger.queries.projects import ProjectRow
from backbrief.projects import queries
from backbrief.projects.regroup import absorb, lock_projects, settle
from backbrief.schemas.errors import BackbriefError, NotFoundError
from backbrief.schemas.project import ListedProject
from backbrief.store.locks import again_after_deadlock


@again_after_deadlock
def merge_projects(archive: Archive, first: str, second: str) -> ListedProject:
    """Merges the first project into the second, or the other way if only the first has a remote."""
    with archive.engine.begin() as connection:
        lock_projects(connection)
        gone, kept = one_project(connection, first), one_project(connection, second)
        if gone.remote and not kept.remote:
            gone, kept = kept, gone
        if gone.id != kept.id:
            merge_within(connection, gone.id, kept.id)
        merged = one_project(connection, str(kept.id))
        return next(each for each in queries.listed(connection) if each.id == merged.id)


def merge_within(connection: Connection, project_id: UUID, into: UUID) -> None:
    """Merges one project into another, under `lock_projects`. Later sessions of its folders and remote follow it."""
    absorb(connection, project_id, into, by_hand=True)
    queries.pin_roots(connection, into)
    settle(connection, [into])


def one_project(connection: Connection, name: str) -> ProjectRow:
    """Finds the only project that a name, a remote or an id fits."""
    found = queries.matching(connection, name)
    if not found:
        raise NotFoundError(f"Project not found: {name}. `backbrief projects` lists them.")
    if len(found) > 1:
        raise BackbriefError(f"{name} fits more than one project: {', '.join(each.name for each in found)}. Name one.")
    return found[0]
