"""Writes one moment of the archive to a backup, and holds up no worker."""

from collections.abc import Callable
from importlib.metadata import version
from typing import IO

from psycopg import sql
from sqlalchemy import Connection, Engine, func, select, table

from backbrief.schemas.errors import NoContentError
from backbrief.store.backup.contents import fix_settings, listed, stored_columns
from backbrief.store.backup.file import BackupTable, Manifest, writing
from backbrief.store.migrate import lock_schema, revision_of
from backbrief.store.revisions import known_revisions
from backbrief.store.rows import cursor_of
from backbrief.store.tables import metadata


def dump(engine: Engine, file: IO[bytes], on_table: Callable[[BackupTable], None]) -> Manifest:
    # The lock has a connection of its own, or the snapshot would date from before the migration that it waited for.
    with engine.begin() as guard, engine.connect() as connection:
        fix_settings(guard)
        lock_schema(guard, shared=True)
        connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
        fix_settings(connection)
        manifest = _manifest(connection)
        with writing(file, manifest) as write, cursor_of(connection) as cursor:
            for part in manifest.parts:
                on_table(part)
                source = sql.SQL("COPY (SELECT {} FROM {}) TO STDOUT")
                with cursor.copy(source.format(listed(part.columns), sql.Identifier(part.table))) as rows:
                    for row in rows:
                        write(bytes(row))
    return manifest


def _manifest(connection: Connection) -> Manifest:
    if (revision := revision_of(connection)) is None:
        raise NoContentError("This database has no archive in it, so there is nothing to back up.")
    parts = []
    for name, columns in stored_columns(connection).items():
        if revision == known_revisions()[-1]:  # a column that a user has added would fit no other archive
            columns = [column for column in columns if column in metadata.tables[name].c]
        rows = connection.execute(select(func.count()).select_from(table(name))).scalar_one()
        parts.append(BackupTable(table=name, columns=columns, rows=rows))
    now = connection.execute(select(func.now())).scalar_one()
    return Manifest(revision=revision, program=version("backbrief"), created_at=now, parts=parts)
