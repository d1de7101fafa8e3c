"""Reads a Hermes session's tokens, which exist only as totals."""

from collections.abc import Iterable

from backbrief.harnesses.files import Record
from backbrief.harnesses.values import as_count, as_name, as_text, as_time
from backbrief.schemas.event import UsageCall

_FIGURES = ("input", "output", "cache_read", "cache_write")


def usage_calls(session: Record, split_rows: Iterable[Record]) -> list[UsageCall]:
    """The totals in the session's row, split by model as its usage rows say, and the side tasks that those add."""
    by_route: dict[str, UsageCall] = {}
    for row in split_rows:
        route = "|".join(as_text(row.get(name)) for name in ("task", "model", "billing_provider"))
        call = by_route.setdefault(route, _empty_call(route, row))
        call.at = as_time(row.get("last_seen")) or call.at
        for figure in _FIGURES:
            setattr(call, figure, getattr(call, figure) + as_count(row.get(f"{figure}_tokens")))
    first, *others = [call for call in by_route.values() if not call.auxiliary] or [_empty_call("", session)]
    totals = {figure: as_count(session.get(f"{figure}_tokens")) for figure in _FIGURES}
    rest = {figure: total - sum(getattr(call, figure) for call in others) for figure, total in totals.items()}
    if min(rest.values()) < 0:
        rest, others = totals, []
    # One id for the first route, so that tokens are not counted again when Hermes starts to split a session's totals.
    first.call_id = "session"
    first.at = first.at or as_time(session.get("ended_at")) or as_time(session.get("started_at"))
    for figure, count in rest.items():
        setattr(first, figure, count)
    return [*([first] if any(rest.values()) else []), *others, *(call for call in by_route.values() if call.auxiliary)]


def _empty_call(call_id: str, row: Record) -> UsageCall:
    return UsageCall(
        call_id=call_id,
        model=as_name(row.get("model")),
        provider=as_name(row.get("billing_provider")),
        is_total=True,
        auxiliary=bool(row.get("task")),
    )
