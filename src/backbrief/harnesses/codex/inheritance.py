"""Tells a thread's own work from what it copied from its parent, or imported from another harness."""

import re
from dataclasses import dataclass

from backbrief.harnesses.codex.rollout import RolloutLine
from backbrief.harnesses.files import Record
from backbrief.harnesses.values import as_int, as_text, as_time

# Such an id opens with the time at which it was made, so these sort by age.
_UUID7_TIME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")
_SECONDS_TO_COPY = 2
_IMPORTED_TURN = "external-import-turn-"


@dataclass
class Inheritance:
    """Follows a rollout to the line at which its copied history ends."""

    copying: bool = False
    ended: bool = False
    dated_turns: bool = False
    in_imported_turn: bool = False

    def covers(self, line: RolloutLine, header: Record) -> bool:
        """Takes each line in turn, and returns whether it is another session's work."""
        if line.kind == "task_started":
            self.in_imported_turn = as_text(line.payload.get("turn_id")).startswith(_IMPORTED_TURN)
        return self._is_copied(line, header) or self.in_imported_turn

    def _is_copied(self, line: RolloutLine, header: Record) -> bool:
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

    def _opens_own_turn(self, line: RolloutLine, header: Record) -> bool:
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
