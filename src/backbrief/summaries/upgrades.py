"""Keeps summaries through an upgrade, which reads their sessions anew and would show a model another text.

A summary records the versions that read its session. While those are today's, any change to the model's input has it
rewritten. Once they are older, only new events do.
"""

from functools import cache
from importlib.metadata import version
from uuid import UUID

from sqlalchemy import Connection, func, select

from backbrief.context import Archive
from backbrief.core.card.build import CARD_VERSION
from backbrief.ledger.queries import sessions
from backbrief.ledger.queries.sessions import SessionRow, session
from backbrief.schemas.event import APP, Kind
from backbrief.schemas.summary import Source, SummaryStatus
from backbrief.store.tables import derived, ledger
from backbrief.summaries import queries as summaries
from backbrief.summaries.queries import SummaryRow, summary

_CHECKED_AT_ONCE = 1_000


def read_with(row: SessionRow) -> str:
    """Names the versions that read a session today: the program's, the cards' and its reader's."""
    return f"{_program()}{row.reader_version}"


def is_only_reread(connection: Connection, written: SummaryRow, row: SessionRow) -> bool:
    """Whether a summary is from before an upgrade, and its session has not gone on since."""
    source = Source(**written.source)
    return source.read_with != read_with(row) and not _has_gone_on(connection, written, source)


def keep_reread_summaries(archive: Archive) -> int:
    """Makes current again a batch of the summaries that only an upgrade has outdated. Returns how many."""
    today = func.concat(_program(), session.reader_version)
    outdated = (
        select(derived.summaries)
        .join(ledger.sessions)
        .where(summary.status == SummaryStatus.OK, summary.revision < session.revision, session.harness != APP)
        .where(summary.source["read_with"].astext.is_distinct_from(today))
    )
    with archive.engine.connect() as connection:
        ids = connection.scalars(outdated.with_only_columns(summary.id).limit(_CHECKED_AT_ONCE)).all()
    return sum(_keep(archive, summary_id) for summary_id in ids)


def _keep(archive: Archive, summary_id: UUID) -> bool:
    with archive.engine.begin() as connection:
        written = summaries.by_id(connection, summary_id)
        if written is None or (row := sessions.get(connection, written.session_id)) is None:
            return False
        is_kept = is_only_reread(connection, written, row)
        # One that is really outdated takes today's versions, so that it is not looked at again.
        values = {"revision": row.revision} if is_kept else {"source": written.source | {"read_with": read_with(row)}}
        summaries.amend(connection, written, values)
        return is_kept


def _has_gone_on(connection: Connection, written: SummaryRow, source: Source) -> bool:
    """Whether a session has events later than those summarized, or has turned out to be all copies.

    A new reader may find more among the old events, and those get new numbers too. So times decide where there are any.
    """
    event = ledger.messages.c
    is_old = event.seq <= max((last for _, last in source.spans), default=0)
    is_new = ~is_old & (event.kind != Kind.NOTICE) & ~event.detail.has_key("derived") & summaries.IS_SOURCE
    query = select(
        func.max(event.at).filter(is_old),
        func.max(event.at).filter(is_new),
        func.count().filter(is_new | (is_old & summaries.IS_SOURCE)),
    )
    old_end, new_end, count = connection.execute(query.where(event.session_id == written.session_id)).one()
    return bool(new_end > old_end if old_end and new_end else count > source.count or not count)


@cache
def _program() -> str:
    return f"{version('backbrief')}:{CARD_VERSION}:"
