"""Keeps the demo's invented sessions and commits recent, and leaves what a person has added to its archive alone."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, delete, func, select, update

from backbrief.commits.history import store_update
from backbrief.context import Archive
from backbrief.core.demo.history import demo_history
from backbrief.core.demo.script import Script, load_scripts
from backbrief.ledger.queries.sessions import session
from backbrief.ledger.queries.usage import roll_up
from backbrief.schemas.event import session_uuid
from backbrief.store.tables.commits import commits, session_traces
from backbrief.store.tables.derived import cards
from backbrief.store.tables.ledger import messages, sessions, usage_calls

# After this, the oldest of the sessions would drop out of the day's digest.
_STAYS_RECENT = timedelta(hours=3)
_TIMES = {sessions: ("opened_at", "started_at", "ended_at"), messages: ("at",), usage_calls: ("at",)}


def refresh_demo(archive: Archive) -> None:
    """Moves the invented sessions' times forward once they have aged, and stores their commits to match."""
    scripts = list(load_scripts())
    newest_age = timedelta(hours=min(script.hours_ago for script in scripts))
    with archive.engine.begin() as connection:
        latest = _move_sessions(connection, scripts, datetime.now(UTC) - newest_age)
        shas = [each.sha for history in demo_history(scripts, latest) for each in history.commits]
        connection.execute(delete(commits).where(commits.c.sha.in_(shas)))
    for history in demo_history(scripts, latest + newest_age):
        store_update(archive, history, may_add_project=True)


def _move_sessions(connection: Connection, scripts: Sequence[Script], due: datetime) -> datetime:
    """Returns when the last of the sessions now ends. The next scan rebuilds the cards of those that were moved."""
    invented = [session_uuid(script.harness, script.id()) for script in scripts]
    is_invented = session.id.in_(invented) | (session.parent_id.in_(invented) & session.subagent)
    latest: datetime | None = connection.scalar(select(func.max(session.ended_at)).where(is_invented))
    if latest is None or due - latest < _STAYS_RECENT:
        return latest or due
    ids = connection.scalars(select(session.id).where(is_invented)).all()
    for table, names in _TIMES.items():
        theirs = (session.id if table is sessions else table.c.session_id).in_(ids)
        connection.execute(update(table).where(theirs).values({each: table.c[each] + (due - latest) for each in names}))
    roll_up(connection, ids)
    connection.execute(update(cards).where(cards.c.session_id.in_(ids)).values(built_with=""))
    connection.execute(delete(session_traces).where(session_traces.c.session_id.in_(ids)))
    return due
