"""Takes a line off "Needs you", and puts it back."""

from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert

from backbrief.context import Archive
from backbrief.core.standup.told import needs_of
from backbrief.digest.open_items import session_range
from backbrief.digest.records import read_records
from backbrief.ledger.queries import forgetting
from backbrief.ledger.queries.sessions import session
from backbrief.schemas.errors import BackbriefError, NotFoundError
from backbrief.schemas.standup import Need
from backbrief.store.tables.reports import dismissed_needs


def dismiss_need(archive: Archive, name: str, *, undo: bool = False) -> Need:
    """Dismisses a need, named by its id or as much of it as no other has. Doing so twice changes nothing."""
    name = name.strip().lower()
    with archive.engine.begin() as connection:
        forgetting.hold_off_forgetting(connection, [])
        records = read_records(archive, connection, session.id.between(*session_range(name)))
        # A period shows the last need of a kind among its own turns, so each turn is asked alone as well.
        stretches = ((each, turns) for each in records for turns in (each.card.turns, *([t] for t in each.card.turns)))
        found = {need.id: need for each in stretches for need in needs_of(*each) if need.id.startswith(name)}
        if not found:
            raise NotFoundError('No line of "Needs you" has that id. `backbrief digest` lists them.')
        if len(found) > 1:
            raise BackbriefError(f"{name} fits more than one line: {', '.join(found)}.")
        [need] = found.values()
        if undo:
            connection.execute(delete(dismissed_needs).filter_by(session_id=need.session_id, id=need.id))
        else:
            row = insert(dismissed_needs).values(session_id=need.session_id, id=need.id)
            connection.execute(row.on_conflict_do_nothing())
    return need
