"""Queries on what project rules cover."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Connection, Text, case, cast, func, or_, select, union, update
from sqlalchemy.dialects.postgresql import ARRAY, insert

from backbrief.core.storable import storable
from backbrief.ledger.queries.projects import other_names
from backbrief.store.tables.ledger import excluded_sessions, projects, sessions

_session, _excluded = sessions.c, excluded_sessions.c
# An empty name stands for a session that records no folder.
_ORIGINS = (func.coalesce(_session.cwd, ""), _session.root, _session.recorded_remote)


def record_exclusion(connection: Connection, session_id: UUID, keys: Sequence[str]) -> None:
    if rows := [{"session_id": session_id, "rule": storable(key)} for key in keys]:
        connection.execute(insert(excluded_sessions).on_conflict_do_nothing(), rows)


def was_kept_out(connection: Connection, session_id: UUID, keys: Sequence[str]) -> bool:
    """Says whether one of these rules has kept the session out."""
    query = select(_excluded.rule).where(_excluded.session_id == session_id, _excluded.rule.in_(map(storable, keys)))
    return connection.scalar(query.limit(1)) is not None


def mark_private(connection: Connection, local_only: Sequence[UUID], excluded: Sequence[UUID]) -> None:
    """Marks sessions, for good, with the rules of the machine that pushed them."""
    for ids, mark in ((local_only, "local_only"), (excluded, "excluded")):
        if ids:
            connection.execute(update(sessions).where(_session.id == func.any(list(ids))).values({mark: True}))


def all_places(connection: Connection) -> list[str]:
    """Lists every folder and remote in which a session began or worked."""
    names = (*_ORIGINS, func.jsonb_array_elements_text(_session.worked_in))
    return [name for name in connection.scalars(union(*map(select, names))) if name is not None]


def project_names(connection: Connection) -> dict[UUID, list[str | None]]:
    rows = connection.execute(select(projects.c.id, projects.c.name, projects.c.remote)).all()
    return {each: [name, remote, *other_names(connection, each)] for each, name, remote in rows}


def count_covered(connection: Connection, key: str, places: Sequence[str], project_ids: Sequence[UUID]) -> int:
    """Counts the sessions in these places or projects, and those that the rule kept out. A subagent is its parent."""
    listed = cast(list(places), ARRAY(Text))
    is_covered = or_(
        *(name == func.any(listed) for name in _ORIGINS),
        _session.worked_in.has_any(listed),
        _session.project_id == func.any(list(project_ids)),
    )
    counted_as = func.coalesce(case((_session.subagent, _session.parent_id)), _session.id)
    kept_out = select(_excluded.session_id).where(_excluded.rule == storable(key))
    covered = union(select(counted_as).where(is_covered), kept_out).subquery()
    return connection.execute(select(func.count()).select_from(covered)).scalar_one()
