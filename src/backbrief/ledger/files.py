"""Reads this machine's transcript files into the ledger, a group of them at a time."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes
from uuid import UUID

import psycopg
from sqlalchemy.exc import DBAPIError

from backbrief.context import Archive
from backbrief.core.batching import BATCH_CHARS, BATCH_ITEMS
from backbrief.core.storable import storable
from backbrief.harnesses.discovery import Stamper
from backbrief.harnesses.sources import SourceReader, SourceState
from backbrief.ledger.queries import sources
from backbrief.ledger.queries.events import SourcedBatch
from backbrief.ledger.queries.sources import SourceRow
from backbrief.ledger.writer import LedgerWriter, Stored, refusal_in, source_uuid
from backbrief.schemas.batch import Batch
from backbrief.schemas.event import Cursor

_GROUP_FILES = 100
_GROUP_BYTES = 8_000_000


@dataclass
class FileReport:
    path: Path
    passed_over: dict[str, int]
    error: str | None
    stored: list[Stored] = field(default_factory=list)

    @property
    def is_forgotten(self) -> bool:
        return {each.result for each in self.stored} == {"forgotten"}


class Ingester:
    """Reads files into the ledger. It remembers projects, so keep it for one import and no longer."""

    def __init__(self, archive: Archive, host: str | None = None) -> None:
        """`host` is the machine that found the files, if they lie on a disk that it shares with this one."""
        self._archive, self._host = archive, host or archive.settings.host
        self._writer = LedgerWriter(archive, self._host)
        self._reader = SourceReader(archive.config, archive.redactor.redact, self._writer.record_exclusion)

    def ingest(self, path: Path) -> FileReport:
        return self.ingest_all([path])[0]

    def ingest_all(self, paths: Sequence[Path]) -> list[FileReport]:
        """Reads what is new in each file. It can be cut short, as storing is idempotent and cursors are saved last."""
        reports = {path: FileReport(path, {}, None) for path in paths}
        for group in in_groups(reports):
            self._ingest_group({source_uuid(self._host, stored_path(path)): reports[path] for path in group})
        return [reports[path] for path in paths]

    def _ingest_group(self, reports: Mapping[UUID, FileReport]) -> None:
        with self._archive.engine.begin() as connection:
            states = self._read(reports, sources.lock(connection, list(reports)))
            redact = self._archive.redactor.redact
            rows = [(each, redact(stored_path(reports[each].path)), state) for each, state in states.items()]
            forgotten = {each for each in states if reports[each].is_forgotten}
            sources.register(connection, self._host, [(each, path) for each, path, _ in rows if each not in forgotten])
            sources.save(connection, self._host, rows)
            sources.hide_paths(connection, list(forgotten))
        for source_id, report in reports.items():
            if state := states.get(source_id):
                report.passed_over, report.error = state.passed_over, state.error
            else:
                self._ingest_group({source_id: report})

    def _read(self, reports: Mapping[UUID, FileReport], last: Mapping[UUID, SourceRow]) -> dict[UUID, SourceState]:
        """Stores the files and returns their states: none, if the database refuses a value of one of several."""
        buffer = _BatchBuffer(self._writer, reports)
        try:
            states = {
                source_id: self._reader.read(report.path, _state(last.get(source_id)), partial(buffer.add, source_id))
                for source_id, report in reports.items()
            }
            buffer.store()
        except (DBAPIError, psycopg.Error) as error:
            if (cause := refusal_in(error)) is None:
                raise
            if len(reports) > 1:
                return {}
            [(source_id, report)] = reports.items()
            refused = f"holds a value that the database refuses ({type(cause).__name__})"
            return {source_id: SourceState(stamp=Stamper(self._archive.config).stamp(report.path, None), error=refused)}
        return states


class _BatchBuffer:
    """Holds small batches back until they make up a full one, since most sessions cost less than their transaction."""

    def __init__(self, writer: LedgerWriter, reports: Mapping[UUID, FileReport]) -> None:
        self._writer, self._reports = writer, reports
        self._batches: list[SourcedBatch] = []
        self._chars = self._items = 0

    def add(self, source_id: UUID, batch: Batch) -> bool:
        self._batches.append(SourcedBatch(batch, source_id))
        self._chars += sum([len(keyed.event.text) for keyed in batch.events])
        self._items += 1 + len(batch.events) + len(batch.usage)
        if self._chars >= BATCH_CHARS or self._items >= BATCH_ITEMS:
            self.store()
        return not self._writer.is_excluded(batch)

    def store(self) -> None:
        for source_id, stored in self._writer.store_all(self._batches):
            self._reports[source_id].stored.append(stored)
        self._batches, self._chars, self._items = [], 0, 0


def in_groups(paths: Iterable[Path]) -> list[dict[Path, int]]:
    """Groups files to be read together, with their sizes. They go by name, which puts subagents beside parents."""
    groups: list[dict[Path, int]] = []
    room = 0
    for path in sorted(paths, key=str):
        size = 0
        with suppress(OSError):  # its reader will say what is wrong
            size = path.stat().st_size
        if size >= room or len(groups[-1]) == _GROUP_FILES:
            groups.append({})
            room = _GROUP_BYTES
        groups[-1][path], room = size, room - size
    return groups


def _state(row: SourceRow | None) -> SourceState | None:
    return SourceState(row.harness, row.stamp, Cursor(**row.cursor) if row.cursor else None) if row else None


def stored_path(path: Path) -> str:
    """Spells a path as Postgres can store it: a name that is not UTF-8 becomes a file URL."""
    name = str(path)
    return name if storable(name) == name else f"file:{quote_from_bytes(os.fsencode(name))}"


def real_path(name: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(name[5:])) if name.startswith("file:") else name)
