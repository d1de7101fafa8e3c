"""What `summarize` would do, found out without storing anything."""

import os
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from backbrief.context import Archive
from backbrief.core.summary.compact import input_hash
from backbrief.core.summary.prompt import Prompt
from backbrief.llm.prices import price
from backbrief.llm.resolve import resolve
from backbrief.schemas.llm import provider_label
from backbrief.summaries import queries as summaries
from backbrief.summaries.job import Subject, load_subject, summary_values, write_summary

# Rough figures for English with code in it, and for an answer of the usual length.
CHARS_PER_TOKEN = 3.5
ANSWER_TOKENS = 500


@dataclass
class Estimate:
    sessions: int = 0
    without_call: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


def dry_run(archive: Archive, session_id: UUID, *, force: bool, prompt: Prompt | None = None) -> dict[str, Any] | None:
    """Calls the chain from this process. The calls are real, and count against the daily caps."""
    if (subject := load_subject(archive, session_id, prompt)) is None:
        return None
    about = {
        "session_id": session_id,
        "kind": subject.prompt.kind,
        "prompt_version": subject.prompt.version,
        "current": True,
    }
    if reason := subject.why_skipped(archive.config.summaries.min_steps, forced=force):
        return about | {"status": "skipped", "reason": reason}
    written = write_summary(archive, subject, reuse=not force, keep=False)
    if written.repaired is None:
        return about | {"status": "failed", "reason": written.last_call.why_not()}
    return about | summary_values(subject, written)


def estimate(archive: Archive, session_ids: list[UUID], *, force: bool, prompt: Prompt | None = None) -> dict[str, Any]:
    """With the price at each provider of the chain, were it to answer every call at the first asking."""
    total = Estimate()
    for session_id in session_ids:
        if (subject := load_subject(archive, session_id, prompt)) is None:
            continue
        skipped = subject.why_skipped(archive.config.summaries.min_steps, forced=force)
        if skipped or (subject.is_unchanged and not force):
            total.without_call += 1
            continue
        sizes = _input_tokens(archive, subject, force)
        total.sessions += 1
        total.calls += len(sizes)
        total.input_tokens += sum(sizes)
        total.output_tokens += ANSWER_TOKENS * len(sizes)
    prices = []
    for provider in (resolve(entry, os.environ) for entry in archive.config.summaries.chain):
        model = provider.model or ""
        cost = price(model, provider.name, input=total.input_tokens, output=total.output_tokens, is_total=True)
        prices.append(
            {
                "provider": provider_label(provider.name, model),
                "local": provider.local,
                "cost_usd": 0 if provider.local else cost,
            }
        )
    return vars(total) | {"prices": prices}


def _input_tokens(archive: Archive, subject: Subject, force: bool) -> list[int]:
    with archive.engine.connect() as connection:
        known = {} if force else summaries.segment_answers(connection, subject.row.id)
    system, briefing = subject.prompt.system, subject.briefing
    texts = [segment.text for segment in briefing.segments if input_hash(system, segment.text) not in known]
    sizes = [round((len(system) + len(text)) / CHARS_PER_TOKEN) for text in (*texts, briefing.final_input())]
    sizes[-1] += ANSWER_TOKENS * len(briefing.segments)
    return sizes
