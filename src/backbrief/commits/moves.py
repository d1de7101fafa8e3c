"""Keeps commits with their project when projects are merged."""

from uuid import UUID

from sqlalchemy import Connection, select, update

from backbrief.store.tables.commits import clones, commits

commit = commits.c


def move_history(connection: Connection, project_id: UUID, into: UUID) -> None:
    """Gives a project's commits and clones to another. Those that both have go when the first is deleted."""
    kept = commits.alias()
    is_new = commit.sha.not_in(select(kept.c.sha).where(kept.c.project_id == into))
    connection.execute(update(commits).where(commit.project_id == project_id, is_new).values(project_id=into))
    connection.execute(update(clones).where(clones.c.project_id == project_id).values(project_id=into))
    connection.execute(update(commits).where(commit.project_id == into).values(revision=commit.revision + 1))
