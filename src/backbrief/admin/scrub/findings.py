"""Where a scrub found secrets. A finding names a kind and a place, and never the secret."""

from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import Connection, bindparam, insert, select

from backbrief.ledger.queries.sessions import session
from backbrief.store.rows import fetch_all
from backbrief.store.tables.scrubs import scrub_findings


@dataclass(frozen=True, slots=True)
class FoundSecret:
    session_id: UUID | None
    kind: str
    place: str
    """An event's reference, or a table's name."""


def record(connection: Connection, found: Collection[FoundSecret]) -> None:
    """Keeps findings to be listed. A fact outlives its session, and then its finding has none."""
    existing = select(session.id).where(session.id == bindparam("owner")).scalar_subquery()
    if found:
        rows = [{"owner": each.session_id, "kind": each.kind, "place": each.place} for each in found]
        connection.execute(insert(scrub_findings).values(session_id=existing), rows)


def recorded(connection: Connection) -> list[FoundSecret]:
    return fetch_all(connection, FoundSecret, select(scrub_findings))


def take_recorded(connection: Connection) -> list[FoundSecret]:
    """Returns the findings that have not been listed yet, and deletes them."""
    return fetch_all(connection, FoundSecret, scrub_findings.delete().returning(scrub_findings))
