"""Writes and totals the tokens that sessions spent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from uuid import UUID

from sqlalchemy import BigInteger, Connection, Uuid, bindparam, cast, func, select, text, true
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from backbrief.ledger.queries.events import origin_key
from backbrief.schemas.batch import Batch
from backbrief.schemas.event import UsageCall
from backbrief.store.rows import fetch_all
from backbrief.store.tables.ledger import usage_calls

call = usage_calls.c

_FIELDS = [field.name for field in fields(UsageCall)]
_fields_of = attrgetter(*_FIELDS)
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

_UNROLL = text("DELETE FROM usage_quarters WHERE session_id = ANY(:ids)")
_ROLL = text("""
    INSERT INTO usage_quarters
        (session_id, at, model, provider, auxiliary, calls, unpriced_calls,
         input, output, cache_read, cache_write, cost_usd)
    SELECT session_id, date_bin('15 minutes', at, 'epoch'), model, provider, auxiliary, count(*),
           count(*) FILTER (WHERE cost_usd IS NULL AND greatest(input, output, cache_read, cache_write) > 0),
           sum(input), sum(output), sum(cache_read), sum(cache_write), sum(cost_usd)
    FROM usage_calls WHERE session_id = ANY(:ids) AND copy_of IS NULL GROUP BY 1, 2, 3, 4, 5
""")

_TOKENS = (call.input, call.output, call.cache_read, call.cache_write)
_ASKED = func.unnest(cast(bindparam("ids"), ARRAY(Uuid))).table_valued("id").render_derived()
_OWN = (
    select(
        func.count().label("calls"),
        *(cast(func.coalesce(func.sum(column), 0), BigInteger).label(column.name) for column in _TOKENS),
        func.sum(call.cost_usd).label("cost_usd"),
        func.count().filter(call.cost_usd.is_(None), call.input + call.output > 0).label("unpriced"),
    )
    .where(call.session_id == _ASKED.c.id, call.copy_of.is_(None), ~call.auxiliary)
    .lateral()
)
_TOTALS = select(_OWN, _ASKED.c.id).select_from(_ASKED.join(_OWN, true()))


@dataclass(frozen=True, slots=True)
class UsageTotals:
    id: UUID
    calls: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    cost_usd: float | None
    unpriced: int


def write_usage(connection: Connection, batch: Batch, costs: Sequence[float | None]) -> bool:
    """Stores a batch's calls with their costs. Returns whether anything changed."""
    return write_all_usage(connection, [(batch, costs)])


def write_all_usage(connection: Connection, batches: Sequence[tuple[Batch, Sequence[float | None]]]) -> bool:
    """Stores the calls of batches of different sessions, with their costs. Returns whether anything changed."""
    rows = [row for batch, costs in batches for row in _rows(batch, costs)]
    changed = bool(rows) and connection.execute(_UPSERT, {"calls": rows}).rowcount > 0
    if changed:
        roll_up(connection, [batch.session_id for batch, _ in batches if batch.usage])
    return changed


def _rows(batch: Batch, costs: Sequence[float | None]) -> Iterable[dict[str, object]]:
    session_id = str(batch.session_id)
    return {
        usage.call_id: dict(
            zip(_FIELDS, _fields_of(usage), strict=True),
            session_id=session_id,
            origin=origin_key(batch.harness, usage.origin),
            cost_usd=cost,
        )
        for usage, cost in zip(batch.usage, costs, strict=True)
    }.values()


def roll_up(connection: Connection, session_ids: Sequence[UUID]) -> None:
    """Sums the sessions' calls by quarter of an hour.

    The caller holds the sessions' rows, or two writers would each add a set of sums.
    """
    for statement in (_UNROLL, _ROLL):
        connection.execute(statement, {"ids": list(session_ids)})


def usage_totals(connection: Connection, session_ids: Sequence[UUID]) -> dict[UUID, UsageTotals]:
    """Sums each session's own calls: not its subagents', nor those that it copied or made beside the conversation."""
    return {row.id: row for row in fetch_all(connection, UsageTotals, _TOTALS, {"ids": list(session_ids)})}
