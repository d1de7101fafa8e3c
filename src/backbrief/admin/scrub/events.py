"""Redacts a session's events again, whatever their standing. Each keeps its reference."""

from collections.abc import Iterator
from dataclasses import replace
from uuid import UUID

from sqlalchemy import Connection, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from backbrief.admin.scrub.findings import FoundSecret
from backbrief.core.entries import excerpt
from backbrief.core.redaction.scrubber import Scrubber
from backbrief.core.redaction.tool_calls import CallReader
from backbrief.ledger.queries.entries import read_entries
from backbrief.ledger.queries.events import event_detail, message
from backbrief.ledger.queries.sessions import SessionRow
from backbrief.schemas.event import APP, Entry
from backbrief.store.tables.ledger import artifacts, messages


def find_in_events(connection: Connection, row: SessionRow, scrubber: Scrubber) -> set[FoundSecret]:
    changed = _changed_entries(connection, row, scrubber)
    return {FoundSecret(row.id, kind, entry.ref) for entry, kinds in changed for kind in kinds}


def scrub_events(connection: Connection, row: SessionRow, scrubber: Scrubber) -> set[FoundSecret]:
    """Rewrites the events that hold a secret. The caller holds off writers, who could take up an old artifact."""
    found, old_artifacts = set(), []
    for entry, kinds in _changed_entries(connection, row, scrubber):
        old_artifacts.append(entry.artifact)
        _rewrite(connection, row.id, entry)
        found |= {FoundSecret(row.id, kind, entry.ref) for kind in kinds}
    is_unused = ~exists().where(message.artifact == artifacts.c.sha256)
    connection.execute(
        artifacts.delete().where(artifacts.c.sha256 == func.any([*filter(None, old_artifacts)]), is_unused)
    )
    return found


def _changed_entries(connection: Connection, row: SessionRow, scrubber: Scrubber) -> Iterator[tuple[Entry, set[str]]]:
    """Yields each entry that held a secret, with its whole text redacted, and the kinds."""
    # An application gets its messages back, so the ids that its tools print must stay.
    calls = None if row.harness == APP else CallReader([])
    for entry in _whole_entries(connection, row.id):
        scrubber.event(entry, calls)
        if kinds := scrubber.take_kinds():
            yield entry, kinds


def _whole_entries(connection: Connection, session_id: UUID) -> Iterator[Entry]:
    """Yields the entries with their artifacts as their text: a clipped text may hold half of a secret."""
    for entry in read_entries(connection, session_id):
        whole = entry.artifact and connection.scalar(
            select(artifacts.c.content).where(artifacts.c.sha256 == entry.artifact)
        )
        yield replace(entry, text=whole or entry.text)


def _rewrite(connection: Connection, session_id: UUID, entry: Entry) -> None:
    inline, artifact = excerpt(entry)
    if artifact:
        connection.execute(insert(artifacts).values(sha256=artifact, content=entry.text).on_conflict_do_nothing())
    connection.execute(
        update(messages)
        .where(message.session_id == session_id, message.seq == entry.seq)
        .values(text=inline, artifact=artifact, detail=event_detail(entry))
    )
