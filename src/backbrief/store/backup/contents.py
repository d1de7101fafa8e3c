"""What a backup holds: every declared table that is not named here, with every column that is not computed."""

from psycopg import sql
from sqlalchemy import Connection, inspect, text

from backbrief.store.tables import metadata

LEFT_OUT = {
    "live_processes": "running processes report again within seconds",
    "provider_health": "an outage was seen from another place and time",
    "card_memos": "the next build of a card finds the same again",
    "logins": "a browser's login should not outlive its archive",
    "embeddings.facts": "the fleet embeds again, so neither side needs pgvector",
    "embeddings.sessions": "likewise",
    "embeddings.lines": "likewise",
}
FORMER_TABLES: frozenset[str] = frozenset()
"""Those that a migration has dropped or renamed. An archive at an earlier revision still has them."""

_SETTINGS = {
    # The same text under any server's defaults.
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "extra_float_digits": "3",
    # An error, in place of silently fewer rows.
    "row_security": "off",
    # Hosted servers set these, and a large archive takes minutes.
    "statement_timeout": "0",
    "transaction_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
}
_SET = text("""
    SELECT set_config(name, wanted, true)
    FROM unnest(CAST(:names AS text[]), CAST(:values AS text[])) AS asked (name, wanted) JOIN pg_settings USING (name)
""")


def fix_settings(connection: Connection) -> None:
    """Applies `_SETTINGS` to this transaction, but for any that the server is too old to have."""
    connection.execute(_SET, {"names": list(_SETTINGS), "values": list(_SETTINGS.values())})


def stored_columns(connection: Connection) -> dict[str, list[str]]:
    """Lists each table's columns as the database has them. A table follows those that it refers to."""
    catalog, ours = inspect(connection), (metadata.tables.keys() | FORMER_TABLES) - LEFT_OUT.keys()
    columns = {name: found for (_, name), found in catalog.get_multi_columns(filter_names=sorted(ours)).items()}
    return {
        name: [column["name"] for column in columns[name] if "computed" not in column]
        for name, _ in catalog.get_sorted_table_and_fkc_names()
        if name in columns
    }


def listed(columns: list[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, columns))
