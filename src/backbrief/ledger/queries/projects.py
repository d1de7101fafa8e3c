"""Finds the project that a repository or a folder belongs to."""

from dataclasses import dataclass
from uuid import UUID, uuid5

from sqlalchemy import Connection, bindparam, func, select, update
from sqlalchemy.dialects.postgresql import insert

from backbrief.schemas.batch import Repository
from backbrief.schemas.event import ID_NAMESPACE
from backbrief.store.locks import lock
from backbrief.store.rows import fetch_one
from backbrief.store.tables.ledger import project_roots, projects

_ROOTS = select(project_roots.c.root).where(project_roots.c.project_id == bindparam("project_id"))


@dataclass(frozen=True, slots=True)
class ProjectRow:
    id: UUID
    name: str
    remote: str | None


def find_project(connection: Connection, repository: Repository) -> ProjectRow | None:
    """Finds a project by its remote, else by its root, else by a repository that was seen above that."""
    if repository.remote:
        by_remote = fetch_one(connection, ProjectRow, select(projects).where(projects.c.remote == repository.remote))
        if by_remote:
            return by_remote
    seen = select(projects).join(project_roots)
    here = fetch_one(connection, ProjectRow, seen.where(project_roots.c.root == repository.root))
    if repository.remote:
        return here if here and here.remote is None else None
    above = seen.where(project_roots.c.root == func.any(_parents(repository.root)), projects.c.remote.is_not(None))
    return here or fetch_one(connection, ProjectRow, above.order_by(func.length(project_roots.c.root).desc()))


def ensure_project(connection: Connection, repository: Repository, name: str) -> UUID:
    """Finds or makes a repository's project. A project keeps its id when it gains a remote."""
    lock(connection, "projects")
    found = find_project(connection, repository)
    project_id: UUID = found.id if found else uuid5(ID_NAMESPACE, f"project\n{repository.remote or repository.root}")
    if found is None:
        values = {"id": project_id, "name": name, "remote": repository.remote}
        connection.execute(insert(projects).values(values).on_conflict_do_nothing())
    elif repository.remote and found.remote is None:
        connection.execute(update(projects).where(projects.c.id == project_id).values(remote=repository.remote))
    if repository.root:
        root = {"root": repository.root, "project_id": project_id}
        connection.execute(insert(project_roots).values(root).on_conflict_do_nothing())
    return project_id


def roots_of(connection: Connection, project_id: UUID | None) -> list[str]:
    return list(connection.scalars(_ROOTS, {"project_id": project_id}))


def names_of(connection: Connection, project: ProjectRow | None) -> list[str | None]:
    """Lists all that a rule could know the project by."""
    return [project.name, project.remote, *roots_of(connection, project.id)] if project else []


def _parents(root: str) -> list[str]:
    return [root[:index] for index, character in enumerate(root) if character in "/\\" and index] or [root]
