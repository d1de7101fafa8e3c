"""Named moments, such as the day on which an instruction file was shortened."""

from datetime import UTC, datetime

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from backbrief.context import Archive
from backbrief.core.periods import moment_of, zone_named
from backbrief.core.storable import storable
from backbrief.core.text import one_line
from backbrief.schemas.comparison import Mark
from backbrief.schemas.errors import BackbriefError, ConflictError, NotFoundError
from backbrief.store.locks import lock
from backbrief.store.rows import fetch_all
from backbrief.store.tables import reports

_LONGEST_NAME = 100
_table = reports.marks


def marks(archive: Archive) -> list[Mark]:
    """The named moments, oldest first."""
    with archive.engine.connect() as connection:
        return all_marks(connection)


def all_marks(connection: Connection) -> list[Mark]:
    return fetch_all(connection, Mark, select(_table).order_by(_table.c.at, _table.c.name))


def find_mark(known: list[Mark], name: str) -> Mark | None:
    return next((mark for mark in known if mark.name.casefold() == one_line(name).casefold()), None)


def add_mark(archive: Archive, name: str, at: str | None = None, tz: str | None = None) -> Mark:
    name = one_line(archive.redactor.redact(storable(name)))
    if not 0 < len(name) <= _LONGEST_NAME:
        raise BackbriefError(f"A mark's name has 1 to {_LONGEST_NAME} characters.")
    moment = moment_of(at, zone_named(tz), datetime.now(UTC)) if at else func.now()
    with archive.engine.begin() as connection:
        lock(connection, "marks")
        if taken := find_mark(all_marks(connection), name):
            raise ConflictError(f'"{taken.name}" already marks {taken.at:%Y-%m-%d}. Choose another name, or remove it.')
        return Mark(**connection.execute(insert(_table).values(name=name, at=moment).returning(_table)).one()._asdict())


def remove_mark(archive: Archive, name: str) -> Mark:
    with archive.engine.begin() as connection:
        if (mark := find_mark(all_marks(connection), name)) is None:
            raise NotFoundError(f'No mark is named "{name}". `backbrief mark` lists them.')
        connection.execute(_table.delete().where(_table.c.name == mark.name))
    return mark
