"""Named locks for rules that no single row can hold."""

from sqlalchemy import Connection, func, select


def lock(connection: Connection, name: str, *, shared: bool = False) -> None:
    """Held until the transaction ends."""
    take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    connection.execute(select(take(func.hashtextextended(f"backbrief:{name}", 0))))
