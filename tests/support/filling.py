"""Invents rows for whatever tables a database has, so that a new table or column is tested without being named."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from sqlalchemy import ARRAY, JSON, MetaData, text
from sqlalchemy.dialects.postgresql import TSVECTOR

ROWS = 3
_TEXT = "tab\t, line\r\n\\.\n\\N 'it''s' \"é\" 日本語 🍐 "
# For columns with a constraint, or that a migration tells rows apart by. A None is a NULL.
_CHOSEN = {
    ("agent_summary_facts", "status"): ("proposed", "promoted", "rejected"),
    ("agent_summaries", "status"): ("ok", "skipped", "ok"),
    ("archive_messages", "standing"): ("live", "rewound", "replaced"),
    ("jobs", "kind"): ("card", "summarize", "facts"),
    ("jobs", "wanted"): (2, 2, 2),
    ("jobs", "done"): (2, 2, 2),
    ("usage_calls", "copy_of"): (None, UUID(int=1), None),
}
_BY_TYPE = {
    str: lambda row, _: f"{_TEXT}{row}",
    int: lambda row, place: row + 1 + 10 * place,
    float: lambda row, place: (row + place + 1) / 3,
    bool: lambda row, _: row == 1,
    bytes: lambda row, _: bytes([0, 10, 92, 255, row]),
    UUID: lambda row, place: UUID(int=row + 1 + 10 * place),
    datetime: lambda row, place: datetime(2026, 3, 4, 5, 6, 7, 891011, UTC) + timedelta(days=row, minutes=place),
}


def _value(column, row, place):
    if chosen := _CHOSEN.get((column.table.name, column.name)):
        return chosen[row]
    if column.nullable and row == ROWS - 1:
        return None
    for key in column.foreign_keys:
        return _value(key.column, row, list(key.column.table.c).index(key.column))
    if isinstance(column.type, JSON):
        return {"z": [_TEXT, row, None], "a": 0.1}
    if isinstance(column.type, TSVECTOR):
        return f"'pear':{row + 1}A 'it''s':7"
    if isinstance(column.type, ARRAY):
        return [_BY_TYPE[column.type.item_type.python_type](row, place)]
    return _BY_TYPE[column.type.python_type](row, place)


def fill(engine):
    reflected = MetaData()
    reflected.reflect(engine)
    with engine.begin() as connection:
        for table in reflected.sorted_tables:
            if table.name != "alembic_version":
                columns = [(place, column) for place, column in enumerate(table.c) if column.computed is None]
                for row in range(ROWS):
                    values = {column.name: _value(column, row, place) for place, column in columns}
                    connection.execute(table.insert(), {k: v for k, v in values.items() if v is not None})


def contents(engine):
    """Every row of every table in any schema, as a dict."""
    names = """SELECT CAST(CAST(oid AS regclass) AS text) FROM pg_class WHERE relkind = 'r'
               AND relnamespace NOT IN (to_regnamespace('pg_catalog'), to_regnamespace('information_schema'))"""
    with engine.connect() as connection:
        connection.execute(text("SET LOCAL TimeZone = UTC; SET LOCAL extra_float_digits = 3"))
        return {
            name: sorted(connection.scalars(text(f"SELECT to_jsonb(each) FROM {name} AS each")), key=repr)
            for name in connection.scalars(text(names)).all()
        }
