"""Prints a stored summary, always under a label that says a model wrote it."""

from collections.abc import Mapping, Sequence
from typing import Any

from backbrief.core.text import markdown_text
from backbrief.schemas.summary import CODING_SESSION, LISTS, Coverage


def render_summary(summary: Mapping[str, Any] | None) -> str:
    if summary is None:
        return ""
    if summary["status"] != "ok":
        return f"## Summary\n\nNone ({summary['status']}): {markdown_text(summary['reason'] or '')}\n"
    lines = [
        "## Summary: a model's interpretation",
        "",
        f"Written by {markdown_text(summary['model'] or summary['provider'])} ({markdown_text(summary['provider'])}), "
        f"prompt {markdown_text(summary['prompt_version'])}. {coverage_text(Coverage(**summary['coverage']))}"
        + ("" if summary["current"] else " The session has changed since."),
        "",
    ]
    kind = summary.get("kind", CODING_SESSION)
    if kind == CODING_SESSION:
        lines += [f"- Request: {markdown_text(summary['request'])}", f"- Outcome: {summary['outcome']}"]
        lines += [f"- Next step: {markdown_text(summary['next_step'])}"] if summary["next_step"] else []
    else:
        lines.append(markdown_text(summary["request"]))
    for name in LISTS[kind]:
        claims = summary[name] if kind == CODING_SESSION else summary["sections"][name]
        lines += _section(name.replace("_", " ").capitalize(), [cited(claim) for claim in claims])
    # Agents read this too, and nobody has approved a dropped fact.
    shown = (item for item in summary["dropped"] if item["section"] != "facts")
    dropped = [f"{markdown_text(item['text'], 200)} ({markdown_text(item['reason'])})" for item in shown]
    return "\n".join([*lines, *_section("Dropped by the checks", dropped)]) + "\n"


def cited(claim: Mapping[str, Any], limit: int | None = None) -> str:
    refs = f" ({markdown_text(', '.join(claim['refs']))})" if claim["refs"] else ""
    return markdown_text(claim["text"], limit) + refs


def _section(title: str, items: Sequence[str]) -> list[str]:
    return ["", f"### {title}", "", *(f"- {item}" for item in items)] if items else []


def coverage_text(coverage: Coverage) -> str:
    whole = coverage.steps_shown == coverage.steps
    seen = "It saw every step" if whole else f"It saw {coverage.steps_shown:,} of {coverage.steps:,} steps"
    parts = f", in {coverage.segments} parts" if coverage.segments > 1 else ""
    unread = f"; {coverage.segments_left_out} more parts were not read" if coverage.segments_left_out else ""
    return f"{seen}{parts}{unread}."
