"""Fits a session into a model's input: whole if its essentials fit, else as segments and a merge."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from backbrief.core.redaction import Redact
from backbrief.core.summary.observed import Observation, observations
from backbrief.core.summary.steps import InputStep, Rank, as_data, to_steps
from backbrief.schemas.card import AuditedClaim
from backbrief.schemas.event import Entry
from backbrief.schemas.evidence import Evidence
from backbrief.schemas.summary import CLAIM_SECTIONS, Answer, Coverage

# Tags, and the line that says what was left out.
_FRAME_CHARS = 200
_EVIDENCE_SHARE = 0.2
_ENDING_SHARE = 0.25
_ENDING_STEPS = 12

# What is added, in this order and latest first, while there is room: a rank, and whether in its full form.
_FILLING = (
    (Rank.ESSENTIAL, False),
    (Rank.ESSENTIAL, True),
    (Rank.WORK, False),
    (Rank.ROUTINE, False),
    (Rank.WORK, True),
    (Rank.ROUTINE, True),
)


@dataclass(frozen=True)
class SessionText:
    """Steps as they are shown: `lines` holds each one's text under its references."""

    lines: dict[tuple[str, ...], str]
    of_steps: int

    @property
    def text(self) -> str:
        left_out = self.of_steps - len(self.lines)
        notice = [f"({left_out} of {self.of_steps} steps are left out.)"] if left_out else []
        return "\n".join(["<session>", *self.lines.values(), *notice, "</session>"])


@dataclass(frozen=True)
class ModelInput:
    evidence: Evidence
    observed: list[Observation]
    segments: list[SessionText]
    """Empty when one call is enough."""
    session_text: SessionText
    """The whole session or, after segments, its first request and its ending."""
    coverage: Coverage
    max_chars: int

    @property
    def shown(self) -> dict[str, str]:
        """Every reference that a model is given, with the text that goes with it."""
        lines = [(each.refs, each.line) for each in self.observed]
        lines += [item for session_text in (*self.segments, self.session_text) for item in session_text.lines.items()]
        shown: dict[str, str] = {}
        for refs, line in lines:
            for ref in refs:
                shown[ref] = f"{shown[ref]}\n{line}" if ref in shown else line
        return shown

    @property
    def text(self) -> str:
        """All that is shown of the session itself, in whichever call."""
        return "\n".join(
            [self._evidence_text, *(session_text.text for session_text in (*self.segments, self.session_text))]
        )

    def final_input(self, notes: Sequence[Answer] = ()) -> str:
        """`notes` holds the answer for each segment."""
        if not notes:
            return f"{self._evidence_text}\n{self.session_text.text}"
        share = (self.max_chars - len(self.final_input()) - _FRAME_CHARS // 2) // len(notes)
        lines = [line for number, note in enumerate(notes, 1) for line in _note_lines(number, note, share)]
        if left_out := self.coverage.segments_left_out:
            lines.append(f"({left_out} parts after the first were not read.)")
        return "\n".join([self._evidence_text, "<notes>", *lines, "</notes>", self.session_text.text])

    @property
    def _evidence_text(self) -> str:
        return "\n".join(["<evidence>", *(each.line for each in self.observed), "</evidence>"])


def input_hash(system: str, text: str) -> str:
    return hashlib.sha256(f"{system}\0{text}".encode()).hexdigest()


def compact(
    entries: Iterable[Entry],
    evidence: Evidence,
    claims: Sequence[AuditedClaim],
    *,
    max_chars: int,
    max_segments: int,
    redact: Redact,
) -> ModelInput:
    steps = to_steps(entries, evidence, redact)
    observed = observations(evidence, claims, int(max_chars * _EVIDENCE_SHARE), redact)
    room = max_chars - _FRAME_CHARS - sum(len(each.line) + 1 for each in observed)
    segments: list[SessionText] = []
    left_out = 0
    if sum(map(_essential_chars, steps)) <= room or max_segments == 1:
        session_text = _fit(steps, room)
    else:
        parts = _split(steps, max_chars - _FRAME_CHARS)
        left_out = max(len(parts) - max_segments, 0)
        segments = [_fit(part, max_chars - _FRAME_CHARS) for part in (parts[0], *parts[1 + left_out :])]
        essential = [step for step in steps if step.rank is Rank.ESSENTIAL]
        session_text = _fit([essential[0], *essential[1:][-_ENDING_STEPS:]], int(max_chars * _ENDING_SHARE))
    shown = {refs for each in (*segments, session_text) for refs in each.lines}
    coverage = Coverage(steps=len(steps), steps_shown=len(shown), segments=len(segments), segments_left_out=left_out)
    return ModelInput(evidence, observed, segments, session_text, coverage, max_chars)


def _essential_chars(step: InputStep) -> int:
    return len(step.short) + 1 if step.rank is Rank.ESSENTIAL else 0


def _split(steps: Sequence[InputStep], room: int) -> list[list[InputStep]]:
    """Packs from the start, so that when a session grows only its last part changes."""
    parts: list[list[InputStep]] = [[]]
    used = 0
    for step in steps:
        size = _essential_chars(step)
        if size and used and used + size > room:
            parts.append([])
            used = 0
        parts[-1].append(step)
        used += size
    return parts


def _fit(steps: Sequence[InputStep], room: int) -> SessionText:
    chosen: dict[int, str] = {}
    first = next((index for index, step in enumerate(steps) if step.rank is Rank.ESSENTIAL), None)
    # The opening request comes before all else, and then the end of the session.
    order = [*([] if first is None else [first]), *reversed(range(len(steps)))]
    for rank, full in _FILLING:
        for index in order:
            step = steps[index]
            if step.rank is rank and (index in chosen or not full):
                line = step.full if full else step.short
                if rank is Rank.ESSENTIAL and not full and len(line) > room // 2 > 40 and len(chosen) < 2:
                    line = as_data(line, room // 2 - 10)
                growth = len(line) - len(chosen[index]) if index in chosen else len(line) + 1
                if growth <= room and (full or index not in chosen):
                    chosen[index], room = line, room - growth
    return SessionText({steps[index].refs: chosen[index] for index in sorted(chosen)}, len(steps))


def _note_lines(number: int, note: Answer, room: int) -> list[str]:
    lines = []
    for section in sorted(CLAIM_SECTIONS, key=lambda name: name != "open_items"):
        for claim in getattr(note, section):
            refs = "".join(f"[{ref}] " for ref in claim.refs)
            line = f"{refs}part {number}, {section}: {as_data(claim.text, 300)}"
            if len(line) < room:
                lines.append(line)
                room -= len(line) + 1
    return lines
