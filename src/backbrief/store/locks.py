"""Named locks for rules that no single row can hold, and the way out of a deadlock."""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg.errors import DeadlockDetected, IdleInTransactionSessionTimeout
from sqlalchemy import Connection, Engine, func, select
from sqlalchemy.exc import InternalError, OperationalError
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_random

# For a function that is a whole transaction. Postgres ends one of two that wait for each other, and the other goes on.
again_after_deadlock = retry(
    retry=retry_if_exception(lambda error: isinstance(getattr(error, "orig", error), DeadlockDetected)),
    stop=stop_after_attempt(5),
    wait=wait_random(0, 0.2),
    reraise=True,
)


@contextmanager
def brief_transaction(engine: Engine, idle_seconds: float) -> Iterator[Connection]:
    """Postgres ends it if this process falls silent, so that a frozen worker holds no lock against the others."""
    try:
        with engine.begin() as connection:
            limit = f"{idle_seconds * 1000:.0f}"
            connection.execute(select(func.set_config("idle_in_transaction_session_timeout", limit, True)))
            yield connection
    except InternalError as error:
        if not isinstance(error.orig, IdleInTransactionSessionTimeout):
            raise
        raise OperationalError(None, None, error.orig) from None  # a lost connection like any other


def lock(connection: Connection, name: str, *, shared: bool = False) -> None:
    """Held until the transaction ends."""
    take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    connection.execute(select(take(func.hashtextextended(f"backbrief:{name}", 0))))
