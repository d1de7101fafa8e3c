"""The stand-up: what needs a person first, then what got done. No model is called for it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from backbrief.core.summary.markdown import cited
from backbrief.core.text import counted, markdown_text

_NO_PROJECT = "(no project)"
_DONE_SHOWN = 3
_TROUBLE = ("blocked", "failed", "partial")
_CUT_OFF = {
    "usage_limit": "hit a usage limit",
    "api_error": "ended on an API error",
    "interrupted": "interrupted",
    "mid_call": "stopped mid-call",
    "no_reply": "no reply yet",
}


@dataclass(frozen=True, kw_only=True)
class DigestSession:
    """The parts of a card and of a summary that a digest needs, as their JSON."""

    id: UUID
    project: str | None
    harness: str
    host: str
    title: str | None
    request: dict[str, Any] | None
    final_reply: dict[str, Any] | None
    ending: dict[str, Any]
    claims: list[dict[str, Any]]
    left_out: dict[str, int]
    summary: dict[str, Any] | None

    @property
    def prose(self) -> dict[str, Any] | None:
        return self.summary if self.summary and self.summary["status"] == "ok" else None

    @property
    def contradicted(self) -> list[dict[str, Any]]:
        return [claim for claim in self.claims if claim["verdict"] == "contradicted"]

    @property
    def state(self) -> str | None:
        """Why it needs a person, if it does."""
        if self.prose and self.prose["outcome"] in _TROUBLE:
            return str(self.prose["outcome"])
        if self.prose and self.prose["open_items"]:
            return "open"
        return _CUT_OFF.get(self.ending["kind"]) or ("contradicted" if self.contradicted else None)


def coverage(sessions: Sequence[DigestSession]) -> dict[str, int]:
    statuses = Counter(session.summary["status"] if session.summary else "pending" for session in sessions)
    return {"sessions": len(sessions), **{name: statuses[name] for name in ("ok", "skipped", "failed", "pending")}}


def render_digest(sessions: Sequence[DigestSession], hours: float) -> str:
    sections = {
        "Claims that the evidence contradicts": [line for session in sessions for line in _contradictions(session)],
        "Blocked, failed or open": [line for session in _worst_first(sessions) for line in _trouble(session)],
        "Done": _done_by_project(sessions),
        "Coverage": [_coverage_line(sessions)],
    }
    blocks = [f"## {title}\n\n" + "\n".join(lines).strip() for title, lines in sections.items() if lines]
    return "\n\n".join([f"# Stand-up: the last {hours:,g} {'hour' if hours == 1 else 'hours'}", *blocks]) + "\n"


def _contradictions(session: DigestSession) -> list[str]:
    reasons = [markdown_text(claim["reason"]) for claim in session.contradicted]
    if more := session.left_out.get("claims.contradicted"):
        reasons.append(f"and {more} more")
    return [f"- **{_project(session)}** {_name(session)}: {reason}" for reason in reasons]


def _worst_first(sessions: Sequence[DigestSession]) -> list[DigestSession]:
    order = (*_TROUBLE, *_CUT_OFF.values(), "contradicted", "open")
    return sorted((each for each in sessions if each.state), key=lambda each: order.index(each.state or ""))


def _trouble(session: DigestSession) -> list[str]:
    lines = [f"- **{_project(session)}**, {session.state}: {_headline(session)}"]
    if session.prose is None:
        return lines + _last_words(session)
    lines += [f"  - {cited(item)}" for item in session.prose["open_items"]]
    if session.prose["next_step"]:
        lines.append(f"  - Next: {markdown_text(session.prose['next_step'])}")
    return lines


def _done_by_project(sessions: Sequence[DigestSession]) -> list[str]:
    by_project: dict[str, list[str]] = defaultdict(list)
    for session in sessions:
        done = session.prose["done"] if session.prose else []
        if done or not session.state:
            more = [f"  - and {len(done) - _DONE_SHOWN} more"] if len(done) > _DONE_SHOWN else []
            details = [f"  - {cited(item)}" for item in done[:_DONE_SHOWN]] + more
            by_project[_project(session)] += [f"- {_headline(session)}", *details, *_last_words(session)]
    return [
        line for name in sorted(by_project, key=str.casefold) for line in (f"### {name}", "", *by_project[name], "")
    ]


def _headline(session: DigestSession) -> str:
    if session.prose:
        notes = [] if session.prose["current"] else ["changed since its summary"]
        notes += ["outcome unknown"] if session.prose["outcome"] == "unknown" else []
        request = session.prose["request"]
    else:
        notes = ["no summary"]
        request = session.request["text"] if session.request else session.title or "No request is recorded."
    return f"{markdown_text(request, 160)} {_name(session)}" + "".join(f" ({note})" for note in notes)


def _last_words(session: DigestSession) -> list[str]:
    if session.prose or not session.final_reply:
        return []
    return [f"  - The agent last said: {cited(session.final_reply, 200)}"]


def _coverage_line(sessions: Sequence[DigestSession]) -> str:
    counts = coverage(sessions)
    words = {"skipped": "too short", "failed": "failed (see `backbrief status`)", "pending": "not yet"}
    rest = "".join(f"; {counts[name]} {text}" for name, text in words.items() if counts[name])
    label = " Summaries are a model's reading." if counts["ok"] else ""
    hosts = counted(len({session.host for session in sessions}), "host")
    return f"{counts['ok']} of {counts['sessions']} summarized{rest}. From {hosts}.{label}"


def _project(session: DigestSession) -> str:
    return markdown_text(session.project or _NO_PROJECT, 60)


def _name(session: DigestSession) -> str:
    return f"`{str(session.id)[:8]}`"
