"""Gathers the stand-up, of the last hours or of all that is new since the last one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, FromClause, Text, exists, func, literal, literal_column, select
from sqlalchemy.dialects.postgresql import ARRAY, insert

from backbrief.context import Archive
from backbrief.core.card.build import CARD_VERSION
from backbrief.core.hashing import hash64
from backbrief.core.standup.items import Closure, items_of, still_open
from backbrief.core.standup.render import with_texts
from backbrief.core.standup.states import concerns_of, coverage, state_of
from backbrief.digest.queries import closures
from backbrief.ledger.filters import Filters, filter_conditions
from backbrief.ledger.queries import forgetting, sessions
from backbrief.ledger.queries.sessions import TITLE, session
from backbrief.schemas.card import Card, CardAlerts
from backbrief.schemas.standup import Digest, DigestSession, Reading, SilentHost
from backbrief.schemas.summary import Outcome, SummaryStatus
from backbrief.schemas.usage import Zone
from backbrief.schemas.views import Span
from backbrief.store.rows import AnySelect, fetch_all, hours_ago, seconds_since, tune_for_report
from backbrief.store.tables import derived, ledger
from backbrief.store.tables.reports import digest_narratives, digest_runs, digest_told
from backbrief.summaries import queries as summaries
from backbrief.summaries.queries import summary

card = derived.cards.c

_DAY_HOURS = 24
_RETIRED_AFTER_HOURS = 14 * _DAY_HOURS
_SUMMARY_FIELDS = ("status", "request", "outcome", "done", "open_items", "next_step")
_IS_THIS_VERSION = func.split_part(card.built_with, ":", 1) == str(CARD_VERSION)
# Unpacked once.
_ALERTS = literal_column(
    """(
        SELECT CAST(json_build_object(
            'request', c->'request', 'final_reply', c->'final_reply', 'ending', c->'ending',
            'trailing_failures', c->'trailing_failures', 'left_out', c->'left_out',
            'claims', jsonb_path_query_array(
                c, '$.claims[*] ? (@.verdict == "contradicted" || exists(@.refuted_by[*]))'
            ),
            'commands', jsonb_path_query_array(c, '$.commands[*] ? (@.status == "refused")'),
            'left_failing', c->'left_failing'
        ) AS text)
        FROM (SELECT jsonb_path_query_first(session_cards.card, '$') AS c OFFSET 0) AS unpacked
    )""",
    Text,
)
# What was told is remembered, and no time: a session or a summary can arrive any time after the work was done.
_EDITION = func.concat(session.revision, ":", func.left(summary.input_hash, 16), ":", summary.outcome)


@dataclass(frozen=True, slots=True)
class _DigestRow:
    id: UUID
    harness: str
    host: str
    title: str | None
    active_at: datetime
    project: str | None
    edition: str
    status: SummaryStatus | None
    request: str | None
    outcome: Outcome | None
    done: list[dict[str, Any]] | None
    open_items: list[dict[str, Any]] | None
    next_step: str | None
    current: bool | None
    has_card: bool | None
    steps: int | None
    alerts: str


def digest(
    archive: Archive,
    *,
    hours: Span = _DAY_HOURS,
    project: str | None = None,
    harness: str | None = None,
    host: str | None = None,
    fold: bool = True,
    narrative: bool = False,
    tz: Zone | None = None,
) -> Digest:
    """The stand-up. It calls no model: `narrative` adds only paragraphs that have been written before."""
    found = _gather(archive, Filters(project=project, harness=harness, host=host, since_hours=hours))
    if narrative:
        _add_narrative(archive, found, tz, may_ask=False)
    return with_texts(found, fold=fold)


def digest_without_texts(archive: Archive, filters: Filters, tz: str | None) -> Digest:
    """Gathers the stand-up for a page, which lays it out itself, with the paragraphs already written."""
    found = _gather(archive, filters)
    with archive.engine.connect() as connection:
        ids = [each.id for each in found.sessions]
        is_told = bool(ids) and connection.scalar(select(exists().where(digest_narratives.c.session_ids.overlap(ids))))
    if is_told:
        _add_narrative(archive, found, tz, may_ask=False)
    return found


@contextmanager
def issue_digest(
    archive: Archive, filters: Filters, *, since_last: bool, narrative: bool, fold: bool, tz: str | None
) -> Iterator[Digest]:
    """Yields the stand-up, and may call a model for its narrative.

    With `since_last`, its sessions count as reported once the block has ended without an error.
    """
    scope = hash64(*((each or "").casefold() for each in (filters.project, filters.harness, filters.host)))
    found = _gather_unreported(archive, filters, scope) if since_last else _gather(archive, filters)
    if narrative:
        _add_narrative(archive, found, tz, may_ask=True)
    yield with_texts(found, fold=fold)
    if since_last:
        _record_run(archive, scope, found.sessions)


def _add_narrative(archive: Archive, found: Digest, tz: str | None, *, may_ask: bool) -> None:
    from backbrief.digest.narrative import narrate  # here, since the providers take longer to load than a digest

    found.narrative = narrate(archive, found.sessions, tz, may_ask=may_ask)


def _gather(archive: Archive, filters: Filters, *more: ColumnElement[bool]) -> Digest:
    hours = filters.since_hours or _DAY_HOURS
    query = select(
        *(session[name] for name in ("id", "harness", "host", "active_at")),
        TITLE,
        ledger.projects.c.name.label("project"),
        _EDITION.label("edition"),
        *(summary[name] for name in _SUMMARY_FIELDS),
        (summary.revision >= session.revision).label("current"),
        ((card.revision == session.revision) & _IS_THIS_VERSION).label("has_card"),
        card.steps,
        _ALERTS.label("alerts"),
    ).select_from(_tables(archive).outerjoin(derived.cards))
    with archive.engine.connect() as connection:
        query = query.where(*filter_conditions(connection, filters), *more).order_by(
            session.active_at.desc(), session.id
        )
        tune_for_report(connection)
        rows = fetch_all(connection, _DigestRow, query)
        closed = closures(connection, [row.id for row in rows]) if rows else {}
        alerts = ((row, _alerts(archive, connection, row)) for row in rows)
        found = [_digest_session(row, each, closed.get(row.id, ())) for row, each in alerts if each]
        return Digest(
            hours=hours,
            coverage=coverage(found),
            sessions=found,
            silent_hosts=_silent_hosts(connection, hours, filters.host),
            hours_since_newest=None if found else _hours_since_newest(connection, filters),
        )


def _tables(archive: Archive) -> FromClause:
    return sessions.with_project.outerjoin(
        derived.summaries, summaries.of_version(archive.config.summaries.prompt_version)
    )


def _alerts(archive: Archive, connection: Connection, row: _DigestRow) -> Card | CardAlerts | None:
    """Reads what the stand-up needs of a card, and builds one that is out of date. None if nothing happened."""
    if row.has_card:
        return CardAlerts.model_validate_json(row.alerts) if row.steps else None
    from backbrief.cards.build import current_card  # seldom needed, and slow to load

    whole = sessions.get(connection, row.id)
    built = current_card(connection, archive.config, whole) if whole else None
    return built if built and built.metrics.steps else None


def _digest_session(row: _DigestRow, card: Card | CardAlerts, closed: Sequence[Closure]) -> DigestSession:
    reading = None
    if row.status:
        items = still_open(items_of(row.id, row.open_items or []), closed)
        # The next step is the open items in other words, so it goes with the last of them.
        next_step = None if row.open_items and not items else row.next_step
        fields = {name: getattr(row, name) for name in (*_SUMMARY_FIELDS, "current")}
        reading = Reading.model_validate(fields | {"open_items": items, "next_step": next_step})
    found = DigestSession(
        **{name: getattr(row, name) for name in ("id", "project", "harness", "host", "title", "active_at", "edition")},
        request=card.request,
        final_reply=card.final_reply,
        ending=card.ending,
        contradicted=list({each.reason: each for each in card.claims if each.is_false and each.is_alarm}.values()),
        contradicted_left_out=card.left_out.get("claims.contradicted", 0),
        concerns=concerns_of(card),
        summary=reading,
    )
    found.state = state_of(found)
    return found


def _silent_hosts(connection: Connection, hours: float, only: str | None) -> list[SilentHost]:
    """Lists the hosts not heard from in all of the period, or in a day if it is longer, but for retired ones."""
    host = ledger.hosts.c
    query = select(host.name, host.last_seen_at, seconds_since(host.last_seen_at).label("seconds"))
    query = query.where(
        host.last_seen_at < hours_ago(min(max(hours, 1), _DAY_HOURS)),
        host.last_seen_at > hours_ago(max(hours, _RETIRED_AFTER_HOURS)),
    ).order_by(host.last_seen_at.desc())
    return [
        SilentHost(name=row.name, last_seen_at=row.last_seen_at, hours=int(row.seconds // 3600))
        for row in connection.execute(query)
        if not only or row.name.lower() == only.lower()
    ]


def _hours_since_newest(connection: Connection, filters: Filters) -> float | None:
    chosen = filter_conditions(connection, replace(filters, since_hours=None))
    age = select(seconds_since(func.max(session.active_at))).select_from(sessions.with_project).where(*chosen)
    seconds = connection.scalar(age)
    return seconds / 3600 if seconds else None


def _gather_unreported(archive: Archive, filters: Filters, scope: int) -> Digest:
    """Gathers what no earlier run reported. The first run covers one day, and marks all that is older."""
    filters, told = replace(filters, since_hours=None), digest_told.c
    with archive.engine.begin() as connection:
        seconds = connection.scalar(select(seconds_since(digest_runs.c.ran_at)).where(digest_runs.c.scope == scope))
        if seconds is None:
            older = (*filter_conditions(connection, filters), session.active_at < hours_ago(_DAY_HOURS))
            _mark_reported(
                connection, select(session.id, literal(scope), _EDITION).select_from(_tables(archive)).where(*older)
            )
    is_told = exists().where(told.session_id == session.id, told.scope == scope, told.edition == _EDITION)
    found = _gather(archive, filters, ~is_told)
    return found if seconds is None else found.model_copy(update={"since_last": True, "hours": seconds / 3600})


def _record_run(archive: Archive, scope: int, told: Sequence[DigestSession]) -> None:
    ran = (
        insert(digest_runs)
        .values(scope=scope)
        .on_conflict_do_update(index_elements=["scope"], set_={"ran_at": func.now()})
    )
    with archive.engine.begin() as connection:
        if told:
            pairs = func.unnest([each.id for each in told], literal([each.edition for each in told], ARRAY(Text)))
            shown = pairs.table_valued("id", "edition").render_derived()
            _mark_reported(
                connection, select(session.id, literal(scope), shown.c.edition).join(shown, shown.c.id == session.id)
            )
        connection.execute(ran)


def _mark_reported(connection: Connection, editions: AnySelect) -> None:
    forgetting.hold_off_forgetting(connection, [])
    new = insert(digest_told).from_select(["session_id", "scope", "edition"], editions)
    connection.execute(
        new.on_conflict_do_update(index_elements=digest_told.primary_key, set_={"edition": new.excluded.edition})
    )
