"""Reads this machine's transcript files into the ledger: when asked to, and when a scan finds them changed."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes
from uuid import UUID

import psycopg
from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from backbrief.core.intake import storable, storable_json
from backbrief.core.text import counted
from backbrief.harnesses.discovery import Stamper, find_files, watched_places
from backbrief.harnesses.sources import SourceReader, SourceState
from backbrief.schemas.batch import Batch
from backbrief.schemas.event import Cursor
from backbrief.schemas.job import JobKind, Lease, Priority
from backbrief.services.archive import Archive
from backbrief.services.cards import want_stale_cards
from backbrief.services.ledger import LedgerWriter, Stored, priority_at, source_uuid
from backbrief.services.work import Verdict, run_jobs
from backbrief.store import jobs, sources
from backbrief.store.rows import AnyRow

# A file can become readable without changing, as when its permissions are mended.
_RETRY_UNREADABLE = timedelta(minutes=5)
_REFUSALS = (psycopg.DataError, psycopg.errors.ProgramLimitExceeded)


@dataclass
class FileReport:
    path: Path
    passed_over: dict[str, int]
    error: str | None
    stored: list[Stored] = field(default_factory=list)


class Ingester:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._host = archive, archive.settings.host
        self._reader = SourceReader(archive.config, archive.redactor.redact)
        self._writer = LedgerWriter(archive, self._host)

    def ingest(self, path: Path) -> FileReport:
        """Storing is idempotent and the cursor is saved last, so this can be cut short."""
        name = _stored_path(path)
        source_id = source_uuid(self._host, name)
        stored: list[Stored] = []
        with self._archive.engine.begin() as connection:
            state = self._read(path, source_id, _state(sources.hold(connection, source_id)), stored)
            reading = asdict(state)
            reading["cursor"] = storable_json(reading["cursor"])
            sources.save(connection, source_id, self._host, name, reading)
        return FileReport(path, state.passed_over, state.error, stored)

    def _read(self, path: Path, source_id: UUID, last: SourceState | None, stored: list[Stored]) -> SourceState:
        def deliver(batch: Batch) -> bool:
            stored.append(self._writer.store(batch, source_id))
            return stored[-1].result != "excluded"

        try:
            return self._reader.read(path, last, deliver)
        except (DBAPIError, psycopg.Error) as error:
            if not isinstance(cause := getattr(error, "orig", error), _REFUSALS):
                raise
            refused = f"holds a value that the database refuses ({type(cause).__name__})"
            return SourceState(stamp=Stamper(self._archive.config).stamp(path, None), error=refused)


def survey(archive: Archive, places: Sequence[Path], *, retry_now: bool) -> tuple[list[Path], list[FileReport]]:
    """The files that need reading, and what is known of the others. No transcript is opened."""
    with archive.engine.begin() as connection:
        sources.see_host(connection, archive.settings.host)
        known = sources.stamps(connection, archive.settings.host)
        troubled = (row for row in known.values() if row.error or row.passed_over)
        sources.drop(connection, [row.id for row in troubled if not os.path.lexists(_real_path(row.path))])
    stamper, now = Stamper(archive.config), datetime.now(UTC)
    changed, unchanged = [], []
    for path in find_files(places):
        row = known.get(_stored_path(path))
        if (
            row is None
            or row.stamp != stamper.stamp(path, row.harness)
            or (row.error and (retry_now or now - row.read_at > _RETRY_UNREADABLE))
        ):
            changed.append(path)
        else:
            unchanged.append(FileReport(path, row.passed_over, row.error))
    return changed, unchanged


def scan_job(archive: Archive, _lease: Lease) -> Verdict:
    """Asks for each watched file that has changed to be read, and for stale cards to be rebuilt."""
    changed, _ = survey(archive, watched_places(archive.settings), retry_now=False)
    note = f"{counted(len(changed), 'changed file')}, {counted(want_stale_cards(archive), 'stale card')}"
    return Verdict(result="scanned", note=note, write=lambda connection: _want_files(archive, connection, changed))


def _want_files(archive: Archive, connection: Connection, paths: Sequence[Path]) -> None:
    host = archive.settings.host
    ids = {source_uuid(host, _stored_path(path)): path for path in paths}
    owed = set(connection.scalars(select(jobs.job.subject).where(jobs.job.kind == JobKind.INGEST, jobs.is_owed)))
    fresh = {source_id: _modified(path) for source_id, path in ids.items() if str(source_id) not in owed}
    newest_first = sorted(fresh, key=fresh.__getitem__, reverse=True)
    sources.register(connection, host, ((source_id, _stored_path(ids[source_id])) for source_id in newest_first))
    for priority in (Priority.NORMAL, Priority.BACKFILL):
        subjects = (source_id for source_id in newest_first if priority_at(archive, fresh[source_id]) == priority)
        jobs.want(connection, JobKind.INGEST, subjects, priority)


def run_ingest_jobs(archive: Archive, source_ids: Sequence[str]) -> list[Verdict]:
    ingester = Ingester(archive)

    def work(archive: Archive, lease: Lease) -> Verdict:
        with archive.engine.connect() as connection:
            row = sources.get(connection, UUID(lease.subject))
        if row is None or not (path := _real_path(row.path)).is_file():
            return Verdict(result="gone")
        report = ingester.ingest(path)
        added = sum(stored.events for stored in report.stored)
        return Verdict(result="unreadable" if report.error else "read", note=counted(added, "new event"))

    return run_jobs(archive, JobKind.INGEST, source_ids, work)


def _state(row: AnyRow | None) -> SourceState | None:
    return SourceState(row.harness, row.stamp, row.cursor and Cursor(**row.cursor)) if row else None


def _modified(path: Path) -> datetime:
    try:
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    except OSError:
        return datetime.now(UTC)


def _stored_path(path: Path) -> str:
    """A name that is not UTF-8 cannot be stored as text, so it is stored as a file URL."""
    name = str(path)
    return name if storable(name) == name else f"file:{quote_from_bytes(os.fsencode(name))}"


def _real_path(name: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(name[5:])) if name.startswith("file:") else name)
