"""Takes facts along when their project is merged, or their sessions move. The caller has locked the facts."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Connection, func, update
from sqlalchemy.dialects.postgresql import insert

from backbrief.memory.queries import facts
from backbrief.schemas.fact import ERASED
from backbrief.store.tables.facts import consolidations, fact_keys, memory_facts, memory_terms, sightings, summary_facts


def move_project(connection: Connection, project_id: UUID, into: UUID) -> list[UUID]:
    """Moves all of a project's facts, and returns them."""
    connection.execute(consolidations.delete().where(consolidations.c.project_id == project_id))
    return _move(connection, project_id, into, None)


def move_sessions(connection: Connection, session_ids: Sequence[UUID], project_id: UUID, into: UUID) -> list[UUID]:
    """Moves the facts that some sessions gave, and returns them."""
    return _move(connection, project_id, into, session_ids)


def move_sightings(connection: Connection, fact_id: UUID, into: UUID) -> None:
    """Makes a candidate's sightings those of another fact, and so removes the candidate."""
    theirs = sightings.delete().where(sightings.c.fact_id == fact_id).returning(sightings)
    if rows := [{**row, "fact_id": into} for row in connection.execute(theirs).mappings()]:
        connection.execute(insert(sightings).on_conflict_do_nothing(), rows)
    facts.refresh_candidates(connection, [fact_id, into])


def _move(connection: Connection, project_id: UUID, into: UUID, session_ids: Sequence[UUID] | None) -> list[UUID]:
    wordings: list[tuple[UUID, str]] = []
    for table in (summary_facts, memory_facts):
        moved = update(table).where(table.c.project_id == project_id).values(project_id=into)
        if session_ids is not None:
            moved = moved.where(table.c.session_id == func.any(list(session_ids)))
        wordings += connection.execute(moved.returning(table.c.id, table.c.claim)).all()
    if ids := [fact_id for fact_id, _ in wordings]:
        connection.execute(update(memory_terms).where(memory_terms.c.fact_id == func.any(ids)).values(project_id=into))
        # A key is a hash of the project with some of the words.
        connection.execute(fact_keys.delete().where(fact_keys.c.fact_id == func.any(ids)))
        facts.add_keys(connection, [(fact_id, into, claim) for fact_id, claim in wordings if claim != ERASED])
    return ids
