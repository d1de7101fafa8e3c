"""Turns events into the lines that a model reads, each in a short and a full form and ranked by how much it matters."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from backbrief.core.redaction import Redact
from backbrief.core.text import one_line
from backbrief.schemas.event import Action, Entry, Kind, Notice, Standing, Status
from backbrief.schemas.evidence import Evidence, Observed, Ran


class Rank(IntEnum):
    ESSENTIAL = 0  # requests, failures, checks, commits and the ending: never cut
    WORK = 1
    ROUTINE = 2


@dataclass(slots=True)
class InputStep:
    rank: Rank
    refs: tuple[str, ...]
    short: str
    full: str


_REQUEST, _CLOSING, _REMARK = (400, 2000), (300, 2500), (140, 400)
_NOTICES = {
    Notice.TASK: ("TASK", Rank.ESSENTIAL, _REQUEST),
    Notice.SLASH_COMMAND: ("USER COMMAND", Rank.WORK, _REMARK),
    Notice.USER_SHELL: ("USER SHELL", Rank.WORK, _REMARK),
    Notice.INTERRUPTED: ("INTERRUPTED", Rank.ESSENTIAL, (60, 60)),
    Notice.API_ERROR: ("API ERROR", Rank.ESSENTIAL, _REMARK),
    Notice.USAGE_LIMIT: ("USAGE LIMIT", Rank.ESSENTIAL, _REMARK),
    Notice.PULL_REQUEST: ("PULL REQUEST", Rank.WORK, _REMARK),
}
_ROUTINE_ACTIONS = {Action.READ, Action.SEARCH, Action.PLAN, Action.POLL, Action.SCRIPT}
_WENT_WRONG = {Status.FAILED, Status.REFUSED, Status.INTERRUPTED}
_OUR_TAG = re.compile(r"<(?=\s*/?\s*(?:evidence|session|notes)\b)", re.IGNORECASE)


def as_data(text: str, limit: int) -> str:
    """One line with none of our tags, so that it can neither pose as another event nor close its section."""
    line = one_line(text)
    if len(line) > limit:
        head = limit // 2
        line = f"{line[:head]} […] {line[len(line) - (limit - head) :]}"
    return _OUR_TAG.sub("‹", line)


def to_steps(entries: Iterable[Entry], evidence: Evidence, redact: Redact) -> list[InputStep]:
    """Text is redacted again before it is cut: the rules may have grown since it was stored."""
    maker = _StepMaker(evidence)
    for entry in entries:
        if not entry.inherited and entry.standing is not Standing.REPLACED and entry.kind is not Kind.REASONING:
            maker.add(entry, redact(entry.text))
    return maker.steps


class _StepMaker:
    def __init__(self, evidence: Evidence) -> None:
        self.steps: list[InputStep] = []
        self._requests = {ref for said in evidence.requests for ref in said.refs}
        self._closing = {ref for said in evidence.replies for ref in said.refs} | set(evidence.ending.refs)
        self._observed: dict[str, list[Ran]] = defaultdict(list)
        for ran in (*evidence.checks, *evidence.deliveries):
            if ran.subagent is None and ran.refs:
                self._observed[ran.refs[-1]].append(ran)
        self._calls: dict[str | None, InputStep] = {}

    def add(self, entry: Entry, text: str) -> None:
        if entry.kind is Kind.PROMPT:
            self._say(entry, text, "USER", Rank.ESSENTIAL if entry.ref in self._requests else Rank.WORK, _REQUEST)
        elif entry.kind is Kind.REPLY:
            closing = entry.ref in self._closing
            self._say(entry, text, "AGENT", *((Rank.ESSENTIAL, _CLOSING) if closing else (Rank.WORK, _REMARK)))
        elif entry.kind is Kind.TOOL_CALL:
            self._call(entry, text)
        elif entry.kind is Kind.TOOL_RESULT:
            self._result(entry, text)
        elif entry.notice in _NOTICES:
            label, rank, sizes = _NOTICES[entry.notice]
            self._say(entry, text, label, Rank.ESSENTIAL if entry.ref in self._requests else rank, sizes)

    def _say(self, entry: Entry, text: str, label: str, rank: Rank, sizes: tuple[int, int]) -> InputStep:
        rewound = " (rewound)" if entry.standing is Standing.REWOUND else ""
        short, full = (f"[{entry.ref}] {label}{rewound}: {as_data(text, size)}" for size in sizes)
        self.steps.append(InputStep(rank, (entry.ref,), short, full))
        return self.steps[-1]

    def _call(self, entry: Entry, text: str) -> None:
        rank = Rank.ROUTINE if entry.action in _ROUTINE_ACTIONS else Rank.WORK
        if entry.ref in self._closing or entry.ref in self._observed:
            rank = Rank.ESSENTIAL
        files = ", ".join(edit.path for edit in entry.edits) or ", ".join(entry.paths)
        if entry.action is Action.SHELL:
            step = self._say(entry, text, "RAN", rank, (140, 400))
        else:
            subject = files if files and entry.action in (Action.EDIT, Action.READ) else text
            step = self._say(entry, subject, f"CALLED {as_data(entry.tool or 'tool', 40)}", rank, (140, 300))
        self._calls[entry.call_id] = step

    def _result(self, entry: Entry, text: str) -> None:
        observed = self._observed.get(entry.ref, [])
        went_wrong = entry.status in _WENT_WRONG or entry.is_error
        label = (entry.status or Status.UNKNOWN).upper() + (f" (exit {entry.exit_code})" if entry.exit_code else "")
        if not went_wrong and any(ran.status is Observed.FAILED for ran in observed):
            label = "FAILED (by its output)"
        essential = went_wrong or bool(observed) or entry.ref in self._closing
        sizes = (160, 700) if essential else (0, 240)
        short, full = (f"[{entry.ref}] {label}" + (f": {as_data(text, size)}" if size else "") for size in sizes)
        call = self._calls.get(entry.call_id)
        if call is None or len(call.refs) > 1:
            # The end of a background job stands where it was seen, and names the call that began it.
            of_call = f"RESULT OF {call.refs[0]} " if call else "RESULT "
            call = InputStep(Rank.WORK, (), of_call, of_call)
            self.steps.append(call)
        call.refs += (entry.ref,)
        call.short, call.full = f"{call.short} -> {short}", f"{call.full} -> {full}"
        if essential:
            call.rank = Rank.ESSENTIAL
