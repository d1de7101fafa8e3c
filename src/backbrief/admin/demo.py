"""Keeps the demo's invented sessions recent, and leaves whatever a person has added to its archive as it is."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select, update

from backbrief.context import Archive
from backbrief.core.demo.script import load_scripts
from backbrief.ledger.queries.sessions import session
from backbrief.ledger.queries.usage import roll_up
from backbrief.schemas.event import session_uuid
from backbrief.store.tables.derived import cards
from backbrief.store.tables.ledger import messages, sessions, usage_calls

# After this, the oldest of the sessions would drop out of the day's digest.
_STAYS_RECENT = timedelta(hours=3)
_TIMES = {sessions: ("opened_at", "started_at", "ended_at"), messages: ("at",), usage_calls: ("at",)}


def move_demo_forward(archive: Archive) -> None:
    """Moves the invented sessions' times forward, once they have aged. The next scan rebuilds their cards."""
    scripts = list(load_scripts())
    invented = [session_uuid(script.harness, script.id()) for script in scripts]
    is_invented = session.id.in_(invented) | (session.parent_id.in_(invented) & session.subagent)
    due = datetime.now(UTC) - timedelta(hours=min(script.hours_ago for script in scripts))
    with archive.engine.begin() as connection:
        latest = connection.scalar(select(func.max(session.ended_at)).where(is_invented))
        if latest is None or due - latest < _STAYS_RECENT:
            return
        ids = connection.scalars(select(session.id).where(is_invented)).all()
        for table, names in _TIMES.items():
            theirs = (session.id if table is sessions else table.c.session_id).in_(ids)
            connection.execute(
                update(table).where(theirs).values({each: table.c[each] + (due - latest) for each in names})
            )
        roll_up(connection, ids)
        connection.execute(update(cards).where(cards.c.session_id.in_(ids)).values(built_with=""))
