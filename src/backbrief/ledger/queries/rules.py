"""Queries on what project rules cover."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, Text, Uuid, case, cast, exists, func, or_, select, union, update
from sqlalchemy.dialects.postgresql import ARRAY, insert

from backbrief.core.places import UNKNOWN_PLACE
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
    counted_as = func.coalesce(case((_session.subagent, _session.parent_id)), _session.id)
    kept_out = select(_excluded.session_id).where(_excluded.rule == storable(key))
    covered = union(select(counted_as).where(_is_in(places, project_ids)), kept_out).subquery()
    return connection.execute(select(func.count()).select_from(covered)).scalar_one()


def private_sessions(
    connection: Connection, places: Sequence[str], project_ids: Sequence[UUID], spared: UUID | None, *, has_rules: bool
) -> list[UUID]:
    """Lists, for the whole archive, the sessions that `rule_for` keeps local, but for those of the `spared` project."""
    other = sessions.alias().c
    is_private = [_is_in(places, project_ids), _session.local_only, _session.excluded]
    is_private.append(_session.subagent & ~exists().where(other.id == _session.parent_id))
    if has_rules:
        is_private.append(_session.worked_in.has_key(UNKNOWN_PLACE) & _session.cwd.is_(None))
    found = select(_session.id).where(or_(*is_private)).cte(recursive=True)
    # Text passes to a fork or a subagent, and back from a subagent.
    down = select(_session.parent_id.label("giver"), _session.id.label("taker"))
    passes = union(down, select(_session.id, _session.parent_id).where(_session.subagent)).subquery()
    found = found.union(select(passes.c.taker).join(found, passes.c.giver == found.c.id))
    query = select(_session.id).where(_session.id.in_(select(found.c.id)))
    return list(connection.scalars(query.where(_session.project_id.is_distinct_from(spared)) if spared else query))


def projects_within(connection: Connection, session_ids: Sequence[UUID]) -> Sequence[UUID]:
    """Lists the projects that have no session but these."""
    is_listed = _session.id.in_(select(func.unnest(cast(list(session_ids), ARRAY(Uuid)))))
    query = select(_session.project_id).where(_session.project_id.is_not(None)).group_by(_session.project_id)
    return connection.scalars(query.having(func.bool_and(is_listed))).all()


def _is_in(places: Sequence[str], project_ids: Sequence[UUID]) -> ColumnElement[bool]:
    listed = cast(list(places), ARRAY(Text))
    return or_(
        *(name == func.any(listed) for name in _ORIGINS),
        _session.worked_in.has_any(listed),
        _session.project_id == func.any(list(project_ids)),
    )
