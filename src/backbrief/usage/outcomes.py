"""Sessions by outcome, by hour or day."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from backbrief.context import Archive
from backbrief.ledger.filters import Filters, filter_conditions
from backbrief.ledger.queries import sessions
from backbrief.ledger.queries.sessions import session
from backbrief.ledger.timeline import Window, extent
from backbrief.schemas.browsing import OutcomeName
from backbrief.schemas.summary import Outcome, SummaryStatus
from backbrief.schemas.usage import UNSUMMARIZED, Overview, Period, PeriodOutcomes, When, Zone
from backbrief.sessions.browsing import outcome_and_provider
from backbrief.store.rows import fetch_all, grouped, tune_for_report
from backbrief.store.tables import derived
from backbrief.summaries import queries as summaries
from backbrief.summaries.queries import summary

_OUTCOMES = (*map(str, Outcome), UNSUMMARIZED)


@dataclass(frozen=True, slots=True)
class _OutcomeCount:
    period: int
    status: str | None
    outcome: str | None
    sessions: int
    flagged: int


def overview(
    archive: Archive,
    *,
    by: Period = "day",
    since: When | None = None,
    until: When | None = None,
    tz: Zone | None = None,
    project: str | None = None,
    harness: str | None = None,
    host: str | None = None,
    user: str | None = None,
    outcome: OutcomeName | None = None,
    provider: str | None = None,
    unverified: bool = False,
) -> Overview:
    """Sessions by outcome, each in the period in which it ended. Outcomes are a model's reading."""
    window = Window.of(by, tz, since, until)
    flagged = select(derived.cards.c.session_id).where(derived.cards.c.unverified > 0).subquery("flagged")
    tables = sessions.with_project.outerjoin(flagged, flagged.c.session_id == session.id).outerjoin(
        derived.summaries, summaries.of_version(archive.config.summaries.prompt_version)
    )
    with archive.engine.connect() as connection:
        tune_for_report(connection)
        also = (
            *outcome_and_provider(archive, outcome, provider),
            *([flagged.c.session_id.is_not(None)] if unverified else []),
        )
        filters = Filters(project=project, harness=harness, host=host, user=user, also=also)
        chosen = filter_conditions(connection, filters)
        periods = window.periods(*extent(connection))
        groups = (periods.number(session.ended_at).label("period"), summary.status, summary.outcome)
        counts = (func.count().label("sessions"), func.count(flagged.c.session_id).label("flagged"))
        query = select(*groups, *counts).select_from(tables).where(*chosen, *window.holds(session.active_at))
        rows = fetch_all(connection, _OutcomeCount, query.group_by(*groups))
    statuses = Counter(dict.fromkeys([*map(str, SummaryStatus), "pending"], 0))
    for row in rows:
        statuses[row.status or "pending"] += row.sessions
    by_period = grouped(rows, "period")
    return Overview(
        **window.described(),
        sessions=statuses.total(),
        outcomes=_outcomes(rows),
        statuses=statuses,
        unverified=sum(row.flagged for row in rows),
        periods=[
            PeriodOutcomes(start=at, outcomes=_outcomes(by_period[each])) for each, at in periods.listed(by_period)
        ],
    )


def _outcomes(rows: Sequence[_OutcomeCount]) -> dict[str, int]:
    counts = dict.fromkeys(_OUTCOMES, 0)
    for row in rows:
        counts[row.outcome if row.outcome in counts else UNSUMMARIZED] += row.sessions
    return counts
