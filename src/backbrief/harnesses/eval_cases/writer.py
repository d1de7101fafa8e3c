"""Writes ledger entries as the parts of an eval case."""

from collections.abc import Iterable
from typing import Any

from backbrief.core.card.metrics import is_own
from backbrief.harnesses.eval_cases import LEDGER_FIELDS
from backbrief.schemas.event import Entry, Kind, Notice, Standing

_STEPS = {
    Kind.PROMPT: "prompt",
    Kind.REPLY: "response",
    Kind.TOOL_CALL: "tool_call",
    Kind.TOOL_RESULT: "tool_result",
    Kind.NOTICE: "notice",
}
# No summary is shown their text, which can be a person's whole instruction file.
_UNSHOWN = (Notice.CONTEXT, Notice.SKILL, Notice.COMPACTION, Notice.RECAP, Notice.OTHER)


def as_parts(entries: Iterable[Entry]) -> list[dict[str, Any]]:
    return [
        {
            "step": _STEPS[entry.kind],
            "ref": entry.ref,
            "text": "" if entry.notice in _UNSHOWN else entry.text,
            "tool_name": entry.tool,
            "rewound": entry.standing is Standing.REWOUND,
            **{name: getattr(entry, name) for name in ("at", "is_error", "status", "exit_code", "notice")},
            **{name: getattr(entry, name) for name in LEDGER_FIELDS},
        }
        for entry in entries
        if is_own(entry) and entry.kind in _STEPS
    ]
