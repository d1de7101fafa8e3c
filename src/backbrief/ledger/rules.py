"""Which project rule a stored session falls under."""

from sqlalchemy import Connection

from backbrief.context import Archive
from backbrief.ledger.queries import projects, sessions
from backbrief.ledger.queries.sessions import SessionRow
from backbrief.settings import ProjectRule


def rule_for(archive: Archive, connection: Connection, row: SessionRow) -> ProjectRule:
    """A subagent's work goes to the model with its parent's, so the folders of both count."""
    names: list[str | None] = []
    marked = False
    for each in (row, *(sessions.get(connection, child.id) for child in sessions.subagents_of(connection, row.id))):
        if each is not None:
            roots = projects.other_names(connection, each.project_id) if archive.config.projects else []
            names += (each.project, each.remote, each.cwd, *roots)
            marked |= each.local_only
    rule = archive.config.rule_for(*names)
    return rule.model_copy(update={"local_only": rule.local_only or marked})
