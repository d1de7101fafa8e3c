"""Copilot CLI saves tokens only when it shuts down, as totals by model."""

from collections.abc import Iterator

from backbrief.harnesses.cursor_state import as_id
from backbrief.harnesses.files import Record
from backbrief.harnesses.values import as_count, as_name, as_record
from backbrief.schemas.event import UsageCall

_PROVIDER = "github-copilot"
_COUNTERS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


def shutdown_usage(data: Record, record_id: str, state: Record) -> Iterator[UsageCall]:
    """One running total a model, so that a rewind which cuts out a shutdown cannot count its tokens twice."""
    if record_id in state.setdefault("shutdowns", []):
        return
    state["shutdowns"].append(record_id)
    latest, earlier_legs = state.setdefault("latest_tokens", {}), state.setdefault("earlier_tokens", {})
    for name, metrics in as_record(data.get("modelMetrics")).items():
        model = as_id(name)
        counts = _counts(as_record(as_record(metrics).get("usage")))
        earlier = earlier_legs.get(model, [0] * len(_COUNTERS))
        # Releases differ on whether a resumed session counts on or starts again. A counter that fell shows which.
        if any(now < before for now, before in zip(counts, latest.get(model, counts), strict=True)):
            earlier = earlier_legs[model] = _added(earlier, latest[model])
        latest[model] = counts
        usage = _usage(f"total:{model}", model, _added(earlier, counts))
        usage.is_total = True
        yield usage


def compaction_usage(data: Record, record_id: str) -> Iterator[UsageCall]:
    if used := as_record(data.get("compactionTokensUsed")):
        usage = _usage(record_id, as_name(used.get("model")), _counts(used))
        usage.auxiliary = True
        yield usage


def _counts(usage: Record) -> list[int]:
    return [as_count(usage.get(name)) for name in _COUNTERS]


def _added(first: list[int], second: list[int]) -> list[int]:
    return [one + other for one, other in zip(first, second, strict=True)]


def _usage(call_id: str, model: str | None, counts: list[int]) -> UsageCall:
    with_cache, output, cache_read, cache_write = counts
    return UsageCall(
        call_id=call_id,
        model=model,
        provider=_PROVIDER,
        input=max(with_cache - cache_read - cache_write, 0),
        output=output,
        cache_read=cache_read,
        cache_write=cache_write,
    )
