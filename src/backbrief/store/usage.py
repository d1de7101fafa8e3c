"""Writes and totals the tokens that sessions spent."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Connection, bindparam, func, select, text
from sqlalchemy.dialects.postgresql import JSONB

from backbrief.schemas.batch import Batch
from backbrief.store.events import origin_key
from backbrief.store.rows import AnyRow
from backbrief.store.tables.ledger import usage_calls

call = usage_calls.c

_UPSERT = text("""
    INSERT INTO usage_calls AS held
    SELECT * FROM jsonb_populate_recordset(NULL::usage_calls, :calls)
    ON CONFLICT (session_id, call_id) DO UPDATE SET
        (at, model, provider, input, output, cache_read, cache_write, cost_usd) =
        (excluded.at, excluded.model, excluded.provider, excluded.input, excluded.output, excluded.cache_read,
         excluded.cache_write, excluded.cost_usd)
    WHERE excluded.output >= held.output
      AND (excluded.model, excluded.provider, excluded.input, excluded.output, excluded.cache_read,
           excluded.cache_write)
          IS DISTINCT FROM (held.model, held.provider, held.input, held.output, held.cache_read, held.cache_write)
""").bindparams(bindparam("calls", type_=JSONB))

_TOKENS = (call.input, call.output, call.cache_read, call.cache_write)
_TOTALS = select(
    func.count().label("calls"),
    *(func.coalesce(func.sum(column), 0).label(column.name) for column in _TOKENS),
    func.sum(call.cost_usd).label("cost_usd"),
    func.count().filter(call.cost_usd.is_(None), call.input + call.output > 0).label("unpriced"),
).where(call.session_id == bindparam("session_id"), call.copy_of.is_(None), ~call.auxiliary)


def write_usage(connection: Connection, batch: Batch, costs: Sequence[float | None]) -> bool:
    """Returns whether anything changed."""
    session_id = batch.session_id
    rows = {
        usage.call_id: {
            **{name: getattr(usage, name) for name in usage.__slots__},
            "session_id": session_id,
            "origin": origin_key(batch.harness, usage.origin),
            "cost_usd": cost,
        }
        for usage, cost in zip(batch.usage, costs, strict=True)
    }
    return bool(rows) and connection.execute(_UPSERT, {"calls": list(rows.values())}).rowcount > 0


def own_totals(connection: Connection, session_id: UUID) -> AnyRow:
    return connection.execute(_TOTALS, {"session_id": session_id}).one()
