"""Keeps the work that project rules cover out of a stand-up that leaves the machine."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection, select

from backbrief.context import Archive
from backbrief.core.standup.told import ToldSession
from backbrief.ledger.queries import projects, sessions
from backbrief.ledger.queries.sessions import session
from backbrief.ledger.rules import rule_for
from backbrief.schemas.commits import ListedCommit
from backbrief.schemas.standup import DigestSession
from backbrief.store.tables import ledger


class OutgoingWork(NamedTuple):
    sessions: list[ToldSession]
    commits: list[ListedCommit]
    local_only: list[DigestSession]
    """Those that may be counted. An excluded session is not among them."""


def outgoing_work(
    archive: Archive, connection: Connection, told: Sequence[ToldSession], commits: Sequence[ListedCommit]
) -> OutgoingWork:
    """Picks what may be sent. A commit stays behind with its project, and with any of its sessions."""
    ids = {each.session.id for each in told} | {link.id for commit in commits for link in commit.sessions}
    rules = {row.id: rule_for(archive, connection, row) for row in sessions.get_all(connection, list(ids))}
    public = {each for each, rule in rules.items() if not (rule.exclude or rule.local_only)}
    counted = {each for each, rule in rules.items() if rule.local_only and not rule.exclude}
    project_ids = {commit.project_id for commit in commits}
    covered, marked = _covered(archive, connection, project_ids), _marked_elsewhere(connection, project_ids)

    def may_go(commit: ListedCommit) -> bool:
        # The rules of a machine that pushes are known only by its sessions, which a commit may lack.
        is_vouched_for = commit.sessions or commit.project_id not in marked
        is_public = all(link.id in public for link in commit.sessions)
        return bool(is_vouched_for and is_public and commit.project_id not in covered)

    return OutgoingWork(
        sessions=[each for each in told if each.session.id in public],
        commits=list(filter(may_go, commits)),
        local_only=[each.session for each in told if each.session.id in counted],
    )


def _covered(archive: Archive, connection: Connection, project_ids: Collection[UUID]) -> set[UUID]:
    """Picks the projects that a rule of this archive covers."""
    project = ledger.projects.c
    rows = connection.execute(select(project.id, project.name, project.remote).where(project.id.in_(project_ids)))
    names = {row.id: [row.name, row.remote, *projects.other_names(connection, row.id)] for row in rows.all()}
    return {each for each in project_ids if each not in names or archive.config.is_private(names[each], ())}


def _marked_elsewhere(connection: Connection, project_ids: Collection[UUID]) -> set[UUID]:
    """Picks the projects with a session that was pushed under a rule."""
    query = select(session.project_id).where(session.project_id.in_(project_ids), session.local_only | session.excluded)
    return set(connection.scalars(query.distinct()))
