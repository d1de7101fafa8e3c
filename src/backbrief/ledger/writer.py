"""Takes batches into the ledger."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain
from types import SimpleNamespace
from typing import Any
from uuid import UUID, uuid5

import psycopg
from sqlalchemy import Connection, bindparam, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import DBAPIError

from backbrief.context import Archive
from backbrief.harnesses.repository import project_name
from backbrief.jobs import queries as jobs
from backbrief.ledger.queries import forgetting, projects
from backbrief.ledger.queries.events import replace_all, write_events, write_first_events
from backbrief.ledger.queries.sessions import add_new
from backbrief.ledger.queries.usage import write_all_usage, write_usage
from backbrief.llm.prices import price
from backbrief.schemas.batch import Batch, Repository
from backbrief.schemas.event import ID_NAMESPACE, OBSERVED, Event, UsageCall
from backbrief.schemas.job import JobKind, Priority
from backbrief.store.locks import again_after_deadlock
from backbrief.store.rows import AnyRow, disable_seqscan
from backbrief.store.tables.ledger import sessions

RECENT_HOURS = 48

_OPEN = insert(sessions).on_conflict_do_nothing().returning(sessions)
_THIS = sessions.c.id == bindparam("session_id")
_LOCK = select(sessions).where(_THIS).with_for_update(key_share=True)
_REVISE = update(sessions).where(_THIS)
_UNOBSERVE = _REVISE.values(
    mode=None, opened_at=None, started_at=None, ended_at=None, revision=sessions.c.revision + 1
).returning(sessions)
# A parent's card and summary take in its subagents' work. Its card is wanted even if this finds no row: another
# transaction may be adding the parent, and would build the card before the subagent can be seen.
_OUTDATE = update(sessions).where(sessions.c.id == func.any(bindparam("ids"))).values(revision=sessions.c.revision + 1)
_FLAGS = ("subagent", "reports_usage", "local_only")
_NO_ROW: Any = SimpleNamespace(**dict.fromkeys(sessions.c.keys()) | dict.fromkeys(_FLAGS, False))


@dataclass(frozen=True)
class Stored:
    session_id: UUID
    result: str
    """`new`, `changed`, `unchanged`, `excluded` or `forgotten`."""
    events: int = 0

    @property
    def is_change(self) -> bool:
        return self.result in ("new", "changed")


def source_uuid(host: str, path: str) -> UUID:
    return uuid5(ID_NAMESPACE, f"source\n{host}\n{path}")


class LedgerWriter:
    """Stores the batches of one host. It remembers projects, so keep it for one import and no longer."""

    def __init__(self, archive: Archive, host: str) -> None:
        self._archive, self._host = archive, host
        self._projects: dict[Repository, UUID | None] = {}

    @again_after_deadlock
    def store(self, batch: Batch, source_id: UUID) -> Stored:
        if self.is_excluded(batch):
            return Stored(batch.session_id, "excluded")
        project_id, costs = self._project(batch.repository), [usage_cost(call) for call in batch.usage]
        with self._archive.engine.begin() as connection:
            forgotten = forgetting.hold_off_forgetting(connection, _family(batch))
            if not forgotten:
                return self._store(connection, batch, source_id, project_id, costs)
        if batch.session_id not in forgotten:
            # A subagent that has come after its parent went. Its own subagents may have come before it.
            with self._archive.engine.begin() as connection:
                forgetting.erase(connection, forgetting.mark_forgotten(connection, batch.session_id))
        return Stored(batch.session_id, "forgotten")

    def store_all(self, batches: Sequence[tuple[Batch, UUID]]) -> Iterator[tuple[UUID, Stored]]:
        """`store` for each batch and its source, but the sessions that are new share one transaction."""
        first: dict[UUID, tuple[Batch, UUID]] = {}
        for batch, source_id in batches:
            if not self.is_excluded(batch):
                first.setdefault(batch.session_id, (batch, source_id))
        try:
            opened = self._open_together(first) if len(first) > 1 else {}
        except (DBAPIError, psycopg.Error) as error:
            if refusal_in(error) is None:
                raise
            opened = {}  # one at a time, those before the value at fault are stored
        for session_id, (batch, source_id) in opened.items():
            yield source_id, Stored(session_id, "new", len(batch.events))
        done = {id(batch) for batch, _ in opened.values()}
        for batch, source_id in batches:
            if id(batch) not in done:
                yield source_id, self.store(batch, source_id)

    def is_excluded(self, batch: Batch) -> bool:
        in_excluded_project = batch.repository is not None and self._project(batch.repository) is None
        return in_excluded_project or self._archive.config.rule_for(None, batch.info.cwd).exclude

    def store_within(self, connection: Connection, batch: Batch, source_id: UUID) -> Stored:
        """For a batch with no project and no usage, in a transaction that holds off forgetting."""
        return self._store(connection, batch, source_id, None, [])

    def _project(self, repository: Repository | None) -> UUID | None:
        """None if the project is excluded, under this name or the one that the archive knows it by."""
        if repository is None:
            return None
        if repository not in self._projects:
            name, rule_for = project_name(repository), self._archive.config.rule_for
            with self._archive.engine.begin() as connection:
                aliases = projects.names_of(connection, projects.find_project(connection, repository))
                excluded = rule_for(name, repository.root, repository.remote, *aliases).exclude
                self._projects[repository] = None if excluded else projects.ensure_project(connection, repository, name)
        return self._projects[repository]

    @again_after_deadlock
    def _open_together(self, batches: Mapping[UUID, tuple[Batch, UUID]]) -> dict[UUID, tuple[Batch, UUID]]:
        """Stores those whose sessions are neither known nor forgotten, and returns them."""
        families = {session_id: _family(batch) for session_id, (batch, _) in batches.items()}
        rows = {session_id: self._first_row(batch) for session_id, (batch, _) in batches.items()}
        with self._archive.engine.begin() as connection:
            disable_seqscan(connection)
            forgotten = forgetting.hold_off_forgetting(connection, list(chain(*families.values())))
            made = add_new(connection, [row for each, row in rows.items() if forgotten.isdisjoint(families[each])])
            opened = {session_id: each for session_id, each in batches.items() if session_id in made}
            write_first_events(connection, list(opened.values()))
            write_all_usage(connection, [(batch, list(map(usage_cost, batch.usage))) for batch, _ in opened.values()])
            if parents := {parent for each in made for parent in families[each][1:]} - made:
                connection.execute(_OUTDATE, {"ids": list(parents)})
            wanted: dict[Priority, set[UUID]] = defaultdict(set)
            for each in made:
                wanted[priority_at(self._archive, rows[each]["ended_at"])] |= {each, *(parents & {*families[each]})}
            for priority, touched in sorted(wanted.items()):
                jobs.enqueue(connection, JobKind.CARD, sorted(touched), priority)
        return opened

    def _first_row(self, batch: Batch) -> dict[str, Any]:
        added = [keyed.event for keyed in batch.events]
        header = _header(_NO_ROW, batch, self._project(batch.repository), added=added, is_new=True)
        return header | self._identity(batch) | {"last_seq": len(added), "revision": 1}

    def _identity(self, batch: Batch) -> dict[str, Any]:
        names = {"id": batch.session_id, "harness": batch.harness, "native_id": batch.info.native_id}
        return names | {"host": self._host, "reader_version": batch.reader_version}

    def _store(
        self,
        connection: Connection,
        batch: Batch,
        source_id: UUID,
        project_id: UUID | None,
        costs: Sequence[float | None],
    ) -> Stored:
        session_id = batch.session_id
        row, is_new = self._open(connection, batch)
        # What hooks observe only mirrors the transcript, so it gives way to one, whichever comes first.
        if batch.info.mode == OBSERVED and row.mode != OBSERVED and not is_new:
            return Stored(session_id, "unchanged")
        if row.mode == OBSERVED and batch.info.mode != OBSERVED:
            replace_all(connection, session_id)
            row = connection.execute(_UNOBSERVE, {"session_id": session_id}).one()
        written = write_events(connection, batch, source_id, row.last_seq, row.reader_version != batch.reader_version)
        spent = write_usage(connection, batch, costs)
        header = _header(row, batch, project_id, added=written.added, is_new=is_new)
        changes = {name: value for name, value in header.items() if value != getattr(row, name)}
        if not (is_new or written.changed or spent or changes):
            return Stored(session_id, "unchanged")
        changes |= {"last_seq": row.last_seq + len(written.added), "revision": row.revision + 1}
        connection.execute(_REVISE, {"session_id": session_id, **changes})
        touched = [session_id]
        if header["subagent"] and header["parent_id"] not in (None, session_id):
            connection.execute(_OUTDATE, {"ids": [header["parent_id"]]})
            touched.append(header["parent_id"])
        jobs.enqueue(
            connection, JobKind.CARD, touched, priority_at(self._archive, header.get("ended_at", row.ended_at))
        )
        return Stored(session_id, "new" if is_new else "changed", len(written.added))

    def _open(self, connection: Connection, batch: Batch) -> tuple[AnyRow, bool]:
        while True:
            if row := connection.execute(_OPEN, self._identity(batch)).first():
                return row, True
            if row := connection.execute(_LOCK, {"session_id": batch.session_id}).first():
                return row, False


def refusal_in(error: Exception) -> Exception | None:
    """The driver's error, if it blames a value and not the database."""
    cause = getattr(error, "orig", error)
    return cause if isinstance(cause, psycopg.DataError | psycopg.errors.ProgramLimitExceeded) else None


def priority_at(archive: Archive, last_active: datetime | None) -> Priority:
    """Old sessions go behind recent ones, so that a backfill never delays today's."""
    recent = timedelta(hours=min(archive.config.summaries.since_hours, RECENT_HOURS))
    return Priority.NORMAL if last_active is None or datetime.now(UTC) - last_active < recent else Priority.BACKFILL


def usage_cost(call: UsageCall) -> float | None:
    if call.model is None:
        return None
    tokens = {name: getattr(call, name) for name in ("input", "output", "cache_read", "cache_write")}
    return price(call.model, call.provider, **tokens, at=call.at, is_total=call.is_total)


def _family(batch: Batch) -> list[UUID]:
    """Its session and, for a subagent, the parent."""
    return [batch.session_id, batch.parent_id] if batch.info.subagent and batch.parent_id else [batch.session_id]


def _header(
    row: AnyRow, batch: Batch, project_id: UUID | None, *, added: Sequence[Event], is_new: bool
) -> dict[str, Any]:
    info = batch.info
    header: dict[str, Any] = {
        **{name: getattr(info, name) or getattr(row, name) for name in ("title", "branch", "mode", "harness_version")},
        "subagent": info.subagent or row.subagent,
        "reports_usage": info.reports_usage or row.reports_usage,
        "hides_failures": info.hides_failures,
        "local_only": batch.local_only or row.local_only,
        "parent_id": batch.parent_id or row.parent_id,
        "cwd": row.cwd or info.cwd,
        "project_id": row.project_id or project_id,
        "opened_at": min(filter(None, (row.opened_at, info.opened_at)), default=None),
        "passed_over": batch.passed_over,
        "reader_version": row.reader_version if batch.all_keys is None else batch.reader_version,
    }
    if is_new or added:
        # Only what is new, as an event that is known may have turned out to be a copy of another session's.
        times = [event.at for event in added if event.at and not event.inherited]
        if not times and not any(keyed.event.at for keyed in batch.events):
            times = [time for time in (info.opened_at, info.closed_at) if time and (batch.events or not row.ended_at)]
        times += filter(None, (row.started_at, row.ended_at))
        header |= {"started_at": min(times, default=None), "ended_at": max(times, default=None)}
    return header
