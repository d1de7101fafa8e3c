"""Named locks for rules that no single row can hold, and the way out of a deadlock."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from psycopg.errors import DeadlockDetected, IdleInTransactionSessionTimeout
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import InternalError, OperationalError
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_random

_TAKE = text("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))")
_TAKE_SHARED = text("SELECT pg_advisory_xact_lock_shared(hashtextextended(:name, 0))")
_LIMIT_SILENCE = text("SELECT set_config('idle_in_transaction_session_timeout', :limit, true)")

# For a function that is a whole transaction. Postgres ends one of two that wait for each other, and the other goes on.
again_after_deadlock = retry(
    retry=retry_if_exception(lambda error: isinstance(getattr(error, "orig", error), DeadlockDetected)),
    stop=stop_after_attempt(5),
    wait=wait_random(0, 0.2),
    reraise=True,
)

_LOCK_ALL = text("""
    SELECT count(pg_advisory_xact_lock(hashtextextended('backbrief:' || name, 0)))
    FROM unnest(CAST(:names AS text[])) AS name
""")


@contextmanager
def brief_transaction(engine: Engine, idle_seconds: float) -> Iterator[Connection]:
    """Opens a transaction that Postgres ends if this process falls silent, so that a frozen worker blocks nobody."""
    try:
        with engine.begin() as connection:
            limit = f"{idle_seconds * 1000:.0f}"
            connection.execute(_LIMIT_SILENCE, {"limit": limit})
            yield connection
    except InternalError as error:
        if not isinstance(error.orig, IdleInTransactionSessionTimeout):
            raise
        raise OperationalError(None, None, error.orig) from None  # a lost connection like any other


def lock(connection: Connection, name: str, *, shared: bool = False) -> None:
    """Takes a named lock until the transaction ends."""
    connection.execute(_TAKE_SHARED if shared else _TAKE, {"name": f"backbrief:{name}"})


def lock_all(connection: Connection, names: Iterable[str]) -> None:
    """Takes named locks in one order for every taker, so that two cannot deadlock."""
    connection.execute(_LOCK_ALL, {"names": sorted(names)})
