"""Keeps a forgotten session's events out of the forks that arrive later. Only hashes of their ids are kept for it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from uuid import UUID

from sqlalchemy import Connection, func, select, text, union
from sqlalchemy.dialects.postgresql import insert

from backbrief.ledger.queries.events import origin_key
from backbrief.ledger.queries.sessions import session
from backbrief.schemas.batch import Batch
from backbrief.store.tables.ledger import forgotten_origins, forgotten_sessions, messages, usage_calls

_ADD_UNHELD = text("""
    INSERT INTO forgotten_origins SELECT new FROM unnest(CAST(:origins AS bigint[])) AS new
    WHERE NOT EXISTS (SELECT FROM archive_messages WHERE origin = new)
      AND NOT EXISTS (SELECT FROM usage_calls WHERE origin = new)
    ORDER BY 1 ON CONFLICT DO NOTHING
""")
_ANY_FORGOTTEN = select(select(forgotten_sessions).exists())


def add_from_sessions(connection: Connection, session_ids: Sequence[UUID]) -> None:
    """Notes the history that these sessions own, before they are erased. A fork copies its title too."""
    own = (
        select(table.c.origin).where(
            table.c.session_id.in_(session_ids), table.c.origin.is_not(None), table.c.copy_of.is_(None)
        )
        for table in (messages, usage_calls)
    )
    connection.execute(insert(forgotten_origins).from_select(["origin"], union(*own)).on_conflict_do_nothing())
    has_copies = select(messages.c.seq).where(messages.c.session_id == session.id, messages.c.copy_of.is_not(None))
    titles = select(session.harness, session.title).where(session.id.in_(session_ids), ~has_copies.exists())
    _add(connection, (_title_key(harness, title) for harness, title in connection.execute(titles)))


def add_from_batch(connection: Connection, batch: Batch) -> None:
    """Notes what a forgotten session has done since, but for history that a stored session has."""
    _add(connection, _origins(batch))


def leave_out(connection: Connection, batches: Sequence[Batch]) -> list[Batch | None]:
    """Returns each batch without forgotten history, or None for a whole fork that holds nothing else."""
    if not connection.scalar(_ANY_FORGOTTEN):
        return list(batches)
    asked = [key for each in batches for key in (*_origins(each), _title_key(each.harness, each.info.title)) if key]
    origin, forgotten = forgotten_origins.c.origin, forgotten_sessions.c.id
    origins = set(connection.scalars(select(origin).where(origin == func.any(asked)))) if asked else set()
    parents = [batch.parent_id for batch in batches if batch.parent_id]
    gone = set(connection.scalars(select(forgotten).where(forgotten == func.any(parents)))) if parents else set()
    return [_without(batch, origins, batch.parent_id in gone) if origins or gone else batch for batch in batches]


def _without(batch: Batch, origins: set[int], parent_is_gone: bool) -> Batch | None:
    events = [
        keyed
        for keyed in batch.events
        if origin_key(batch.harness, keyed.event.origin) not in origins
        and not (parent_is_gone and keyed.event.inherited)
    ]
    if batch.events and not events and batch.all_keys is not None and len(batch.all_keys) == len(batch.events):
        return None
    usage = [call for call in batch.usage if origin_key(batch.harness, call.origin) not in origins]
    title = None if _title_key(batch.harness, batch.info.title) in origins else batch.info.title
    return replace(batch, events=events, usage=usage, info=replace(batch.info, title=title))


def _origins(batch: Batch) -> list[int | None]:
    origins = (*(keyed.event.origin for keyed in batch.events), *(call.origin for call in batch.usage))
    return [origin_key(batch.harness, origin) for origin in origins]


def _title_key(harness: str, title: str | None) -> int | None:
    return origin_key(harness, title and f"title\n{title}")


def _add(connection: Connection, origins: Iterable[int | None]) -> None:
    connection.execute(_ADD_UNHELD, {"origins": list(set(filter(None, origins)))})
