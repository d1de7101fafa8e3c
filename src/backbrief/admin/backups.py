"""`backup` and `restore`."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from backbrief.context import Archive
from backbrief.core.atomic_write import replacing
from backbrief.core.text import counted
from backbrief.harnesses.files import Sample
from backbrief.jobs import broker
from backbrief.local.addresses import POSTGRES_FOLDER
from backbrief.schemas.errors import BackbriefError, ConflictError, NotFoundError
from backbrief.store.backup import loading, prepare_restore
from backbrief.store.backup.contents import fix_settings
from backbrief.store.backup.dumping import dump
from backbrief.store.backup.file import FORMAT, BackupReader, BadBackupError, Manifest
from backbrief.store.migrate import lock_schema, revision_of, upgrade
from backbrief.store.revisions import known_revisions
from backbrief.store.tables.ledger import sessions
from backbrief.store.tables.tokens import api_tokens

BackupReport = dict[str, Any]
Progress = Callable[[str], None]
"""Is told each table's name as it is begun."""


def back_up(
    archive: Archive, path: Path, *, force: bool = False, progress: Progress = lambda _table: None
) -> BackupReport:
    """Writes a backup. The file appears whole or not at all, and only its owner can read it."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise BackbriefError(f"{path} is no ordinary file. Name the file to write, such as archive.backup.")
    # After a lost disk, `backup` typed for `restore` would put an empty archive in the place of the only copy.
    if target.exists() and target.stat().st_size and not force:
        raise ConflictError(f"{path} exists already. Choose another name, or replace it with --force.")
    try:
        with replacing(target) as file:
            manifest = dump(archive.engine, file, lambda part: progress(part.table))
    except OSError as error:
        raise BackbriefError(f"Cannot write {path}: {error.strerror}.") from error
    return _report(target, manifest)


def check(path: Path) -> BackupReport:
    """Checks that the file is whole and of a version that this program can restore. It needs no archive."""
    with _reading(path) as reader:
        return _report(path, reader.manifest)


def restore(
    archive: Archive, path: Path, *, rescan: bool = False, progress: Progress = lambda _table: None
) -> BackupReport:
    """Fills an empty archive in one transaction. `rescan` first drops what this machine's files would give again."""
    with _reading(path) as reader, archive.engine.begin() as connection:
        fix_settings(connection)
        lock_schema(connection)
        if revision_of(connection) is None:
            loading.into_new_database(connection, reader, lambda part: progress(part.table))
            loading.reset_jobs(connection)
            prepare_restore.advance_sequences(connection)
        else:
            upgrade(connection)
            prepare_restore.lock_tables(connection)
            _require_empty(archive, connection, rescan)
            with prepare_restore.emptied(connection):
                loading.into_empty_tables(connection, reader, lambda part: progress(part.table))
                loading.reset_jobs(connection)
        in_force = select(api_tokens.c.name).where(api_tokens.c.revoked_at.is_(None)).order_by(api_tokens.c.name)
        tokens = list(connection.scalars(in_force))
    broker.publish(archive)
    return _report(path, reader.manifest) | {"migrated_to": known_revisions()[-1], "tokens": tokens}


def _require_empty(archive: Archive, connection: Connection, rescan: bool) -> None:
    if not (held := prepare_restore.occupied(connection)):
        return
    paths = prepare_restore.scanned_paths(connection, archive.settings.host)
    if paths is not None and all(_gives_all_again(Path(each)) for each in paths):
        if rescan:
            return
        raise ConflictError(
            f"The archive is not empty: it has {counted(held.get(sessions.name, 0), 'session')}. All of it was read "
            "from transcripts that are still on this machine, so you can add --rescan: that drops it, restores the "
            "backup, and leaves the transcripts to the next scan or import. Nothing was changed."
        )
    folder = shlex.quote(str(archive.settings.home / POSTGRES_FOLDER))
    way_out = (
        "Point DATABASE_URL at a new database, and restore into that."
        if archive.settings.database_url
        else f"To set it aside, run `backbrief down` and `mv {folder} {folder}.old`, then restore again."
    )
    shown = ", ".join(f"{name} ({count:,})" for name, count in held.items())
    raise ConflictError(f"The archive is not empty: it has rows in {shown}. Nothing was changed. {way_out}")


def _gives_all_again(source: Path) -> bool:
    """Whether a file still holds all that it gave. A harness deletes sessions from a database and leaves the file."""
    return os.access(source, os.R_OK) and source.is_file() and not Sample(source).is_sqlite


@contextmanager
def _reading(path: Path) -> Iterator[BackupReader]:
    if not path.exists():
        raise NotFoundError(f"Backup not found: {path}")
    if not path.is_file():
        raise BackbriefError(f"{path} is no ordinary file. Name the file that `backbrief backup` wrote.")
    try:
        with path.open("rb") as file:
            reader = BackupReader(file)
            if (made := reader.manifest).revision not in known_revisions():
                newer = f"version {made.program}, schema {made.revision}"
                raise BadBackupError(f"was written by a newer Backbrief ({newer}). Upgrade this one")
            yield reader
    except BadBackupError as error:
        raise BackbriefError(f"{path} {error}. Nothing was changed.") from error


def _report(path: Path, manifest: Manifest) -> BackupReport:
    return {
        "file": str(path.absolute()),
        "bytes": path.stat().st_size,
        "format": FORMAT,
        "schema": manifest.revision,
        "version": manifest.program,
        "created_at": manifest.created_at,
        "rows": {part.table: part.rows for part in manifest.parts},
    }
