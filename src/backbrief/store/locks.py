"""Named locks for rules that no single row can hold, and the way out of a deadlock."""

from psycopg.errors import DeadlockDetected
from sqlalchemy import Connection, func, select
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_random

# For a function that is a whole transaction. Postgres ends one of two that wait for each other, and the other goes on.
again_after_deadlock = retry(
    retry=retry_if_exception(lambda error: isinstance(getattr(error, "orig", error), DeadlockDetected)),
    stop=stop_after_attempt(5),
    wait=wait_random(0, 0.2),
    reraise=True,
)


def lock(connection: Connection, name: str, *, shared: bool = False) -> None:
    """Held until the transaction ends."""
    take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    connection.execute(select(take(func.hashtextextended(f"backbrief:{name}", 0))))
