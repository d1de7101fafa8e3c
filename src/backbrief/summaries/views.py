"""The reads about summaries. Their docstrings describe their routes."""

from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Text, cast, or_, select

from backbrief.cards.build import current_card
from backbrief.context import Archive
from backbrief.core.summary.sections import context_of, sections_of
from backbrief.core.text import one_line
from backbrief.core.token_estimates import tokens_for, tokens_in
from backbrief.ledger.filters import Filters, filter_conditions
from backbrief.ledger.queries import sessions
from backbrief.ledger.queries.sessions import session
from backbrief.schemas.errors import BackbriefError, NoContentError, NotFoundError
from backbrief.schemas.summary import CUSTOM, Source, SummaryStatus
from backbrief.schemas.summary_view import ListedSummary, SummaryContext, WholeSummary
from backbrief.schemas.views import Limit
from backbrief.store.tables import derived, ledger
from backbrief.summaries import queries as summaries
from backbrief.summaries import rolling_queries

stored = derived.summaries.c

_SHORTEST_PREFIX = 8
_SUMMARIES = select(
    derived.summaries,
    ledger.projects.c.name.label("project"),
    derived.cards.c.card["files"].label("files"),
    (stored.revision >= session.revision).label("current"),
).select_from(
    sessions.with_project.join(derived.summaries, stored.session_id == session.id).outerjoin(
        derived.cards, derived.cards.c.session_id == session.id
    )
)


def listed(archive: Archive, *, project: str | None = None, limit: Limit = 50) -> list[ListedSummary]:
    """Summaries of the newest sessions first: each session's own, and any custom ones."""
    shown = or_(summaries.of_version(archive.config.summaries.prompt_version), stored.kind == CUSTOM)
    with archive.engine.connect() as connection:
        conditions = filter_conditions(connection, Filters(project=project))
        query = _SUMMARIES.where(shown, stored.status == SummaryStatus.OK, *conditions)
        order = (session.active_at.desc(), stored.created_at, stored.id)
        rows = [
            _with_files(archive, connection, row) for row in connection.execute(query.order_by(*order).limit(limit))
        ]
    return [
        ListedSummary(
            **_measures(row, context_of(row)),
            session_id=row["session_id"],
            project=row["project"],
            source_event_count=Source(**row["source"]).count,
            headline=one_line(row["sections"].get("prompt") or row["request"], 200),
        )
        for row in rows
    ]


def one(archive: Archive, *, summary: str) -> WholeSummary:
    """A summary by its id, or a session's own by the session's name."""
    with archive.engine.connect() as connection:
        row = _with_files(archive, connection, _find(archive, connection, summary.strip().lower()))
    if row["status"] != SummaryStatus.OK:
        advice = f"`backbrief why {str(row['session_id'])[:8]}` says more."
        raise NoContentError(f"Summary {row['id']} has nothing to show ({row['status']}: {row['reason']}). {advice}")
    content, refs = context_of(row), Source(**row["source"]).refs
    return WholeSummary(**_measures(row, content), sections=sections_of(row), content=content, original_memory_ids=refs)


def context(archive: Archive, *, summary: str) -> SummaryContext:
    """A summary as Markdown for a model's context."""
    whole = one(archive, summary=summary)
    return SummaryContext(id=whole.id, markdown=whole.content)


def _find(archive: Archive, connection: Connection, name: str) -> Any:
    if whole_id := _as_uuid(name):
        rows = connection.execute(_SUMMARIES.where(stored.id == whole_id)).all()
    else:
        begins = cast(stored.id, Text).startswith(name, autoescape=True)
        rows = connection.execute(_SUMMARIES.where(begins).limit(2)).all() if len(name) >= _SHORTEST_PREFIX else []
    if len(rows) == 1:
        return rows[0]
    try:
        session_id = sessions.find(connection, name).id
    except NotFoundError:
        if whole_id:
            raise NotFoundError(f"Summary not found: {name}. `backbrief summaries list PROJECT` lists them.") from None
        raise BackbriefError(f"Invalid summary id: {one_line(name, 60)} is no UUID, and names no session.") from None
    own = summaries.of_version(archive.config.summaries.prompt_version)
    if row := connection.execute(_SUMMARIES.where(own, session.id == session_id)).first():
        return row
    if rolling := rolling_queries.rolling_summary(connection, session_id):  # which may be of the custom kind
        return connection.execute(_SUMMARIES.where(stored.id == rolling.id)).one()
    raise NotFoundError(f"Summary not found: session {session_id} has none. `backbrief why {session_id}` says why.")


def _as_uuid(name: str) -> UUID | None:
    try:
        return UUID(name)
    except ValueError:
        return None


def _with_files(archive: Archive, connection: Connection, row: Any) -> dict[str, Any]:
    """Returns the row's columns with its card's files, building the card if it was deleted."""
    found: dict[str, Any] = row._asdict()
    if row.files is None and (owner := sessions.get(connection, row.session_id)):
        found |= current_card(connection, archive.config, owner).model_dump(mode="json", include={"files"})
    return found


def _measures(row: dict[str, Any], content: str) -> dict[str, Any]:
    original, compressed = tokens_for(Source(**row["source"]).text_bytes), tokens_in(content)
    return {
        "id": row["id"],
        "summary_type": row["kind"],
        "original_token_count": original,
        "compressed_token_count": compressed,
        "compression_ratio": round(original / compressed, 2),
        "model": row["model"] or row["provider"],
        "created_at": row["updated_at"],
    }
