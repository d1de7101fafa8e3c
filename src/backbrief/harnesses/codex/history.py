"""Tells a thread's own work, and its own spending, from what it copied from its parent."""

import re
from dataclasses import dataclass

from backbrief.core.intake import digest64
from backbrief.harnesses.codex.rollout import Line
from backbrief.harnesses.files import Record
from backbrief.harnesses.notes import as_id
from backbrief.harnesses.values import as_count, as_int, as_record, as_text, as_time
from backbrief.schemas.event import UsageCall

# Such an id opens with the time at which it was made, so these sort by age.
_UUID7_TIME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")
_SECONDS_TO_COPY = 2


@dataclass
class Inheritance:
    """Follows a rollout to the line at which its copied history ends."""

    copying: bool = False
    ended: bool = False
    dated_turns: bool = False

    def covers(self, line: Line, header: Record) -> bool:
        if self.ended:
            return False
        start, ordinal = as_int(header.get("subagent_history_start_ordinal")), as_int(line.envelope.get("ordinal"))
        if start is not None and ordinal is not None:
            self.copying, self.ended = ordinal < start, ordinal >= start
        elif line.layer == "session_meta":
            self.copying |= line.payload.get("id") != header.get("id")
        elif self.copying or (header.get("forked_from_id") and line.kind == "task_started"):
            self.ended = self._opens_own_turn(line, header)
            self.copying = not self.ended
        return self.copying

    def _opens_own_turn(self, line: Line, header: Record) -> bool:
        if line.kind == "task_started":
            turn = _UUID7_TIME.match(as_text(line.payload.get("turn_id")))
            thread = _UUID7_TIME.match(as_text(header.get("id")))
            if turn and thread:
                self.dated_turns = True
                return turn[0] >= thread[0]
        if self.dated_turns:
            return False
        # With no ids to go by, only the clock is left: a copy is stamped as the thread opens.
        opened, at = as_time(header.get("timestamp")), as_time(line.envelope.get("timestamp"))
        return not self.copying or bool(opened and at and (at - opened).total_seconds() > _SECONDS_TO_COPY)


@dataclass
class Spending:
    """Takes each response's usage once, from its own record where it has one and else from the running count."""

    last_total: str = ""
    recorded: bool = False
    counted: int = 0

    def from_record(self, payload: Record) -> UsageCall | None:
        self.recorded = True
        return self._call(as_record(payload.get("usage")), as_id(payload.get("response_id")))

    def from_count(self, info: Record) -> UsageCall | None:
        total = as_record(info.get("total_token_usage"))
        figures = format(digest64(*(str(total.get(f"{name}_tokens")) for name in ("input", "output", "total"))), "x")
        if not total or figures == self.last_total:
            return None
        recorded, self.recorded, self.last_total = self.recorded, False, figures
        return None if recorded else self._call(as_record(info.get("last_token_usage")), "")

    def _call(self, usage: Record, response_id: str) -> UsageCall | None:
        read, written = as_count(usage.get("cached_input_tokens")), as_count(usage.get("cache_write_input_tokens"))
        given, output = as_count(usage.get("input_tokens")), as_count(usage.get("output_tokens"))
        if not given + output:
            return None
        self.counted += 1
        return UsageCall(
            call_id=response_id or f"response:{self.counted}",
            input=max(given - read - written, 0),
            output=output,
            cache_read=read,
            cache_write=written,
        )
