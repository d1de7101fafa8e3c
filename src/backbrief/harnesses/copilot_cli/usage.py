"""Totals a Copilot CLI session's tokens by model, from three records of them that can each fall short.

A shutdown's totals are missing after a crash, and start again after some compactions and rewinds. The log's messages
have only their output. The database beside the logs has every request, but only since the release that added it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from backbrief.harnesses.cursor_state import as_id
from backbrief.harnesses.files import Record
from backbrief.harnesses.sqlite import LockedDatabaseError, open_database
from backbrief.harnesses.values import as_count, as_name, as_record, as_time
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import UsageCall

_PROVIDER = "github-copilot"
_COUNTERS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_COLUMNS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_REQUESTS = "assistant_usage_events"
_NONE = [0] * len(_COUNTERS)


@dataclass
class TokenTotals:
    """What the log has said so far, by model. It is the cursor's state."""

    shutdowns: list[str] = field(default_factory=list)
    latest_leg: dict[str, list[int]] = field(default_factory=dict)
    earlier_legs: dict[str, list[int]] = field(default_factory=dict)
    message_output: dict[str, int] = field(default_factory=dict)
    last_at: str | None = None

    def add_message(self, data: Record, at: datetime | None) -> None:
        if model := as_id(data.get("model")):
            self.message_output[model] = self.message_output.get(model, 0) + as_count(data.get("outputTokens"))
        self.last_at = at.isoformat() if at else self.last_at

    def add_shutdown(self, data: Record, record_id: str, at: datetime | None) -> None:
        if record_id in self.shutdowns:
            return
        self.shutdowns.append(record_id)
        self.last_at = at.isoformat() if at else self.last_at
        for name, metrics in as_record(data.get("modelMetrics")).items():
            model, counts = as_id(name), _counts(as_record(as_record(metrics).get("usage")))
            latest = self.latest_leg.get(model, counts)
            # Releases differ on whether a resumed session counts on or starts again. A counter that fell shows which.
            if any(now < before for now, before in zip(counts, latest, strict=True)):
                self.earlier_legs[model] = _added(self.earlier_legs.get(model, _NONE), latest)
            self.latest_leg[model] = counts

    def usage_calls(self, log: Path, session_id: str) -> Iterator[UsageCall]:
        """Yields one running total a model, so that a rewind which cuts out a shutdown cannot count tokens twice."""
        requests = _stored_requests(log, session_id)
        for model in self.latest_leg | requests:
            at_shutdown = _added(self.earlier_legs.get(model, _NONE), self.latest_leg.get(model, _NONE))
            fullest = max(at_shutdown, requests.get(model, _NONE), key=sum)
            usage = _usage(f"total:{model}", model, fullest)
            usage.at, usage.is_total = as_time(self.last_at), True
            if (written := self.message_output.get(model, 0)) > usage.output:
                usage.output, usage.partial = written, True
            yield usage


def compaction_usage(data: Record, record_id: str) -> Iterator[UsageCall]:
    if used := as_record(data.get("compactionTokensUsed")):
        usage = _usage(record_id, as_name(used.get("model")), _counts(used))
        usage.auxiliary = True
        yield usage


def _stored_requests(log: Path, session_id: str) -> dict[str, list[int]]:
    """Sums the session's requests in `session-store.db`. A row is written before the message that it paid for."""
    state = log.absolute().parent.parent
    if state.name != "session-state" or not (store := state.with_name("session-store.db")).is_file():
        return {}
    sums: dict[str, list[int]] = {}
    try:
        with open_database(store, [_REQUESTS]) as database:
            for row in database.rows(f"SELECT * FROM {_REQUESTS} WHERE session_id = ?", [session_id]):
                if row.get("initiator") != "compaction":
                    model = as_id(row.get("model"))
                    sums[model] = _added(sums.get(model, _NONE), _counts(row, _COLUMNS))
    except LockedDatabaseError:
        raise
    except UnreadableSourceError:  # an earlier release's has no such table, and the log stands without it
        return {}
    return sums


def _counts(usage: Record, names: tuple[str, ...] = _COUNTERS) -> list[int]:
    return [as_count(usage.get(name)) for name in names]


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
