"""Builds a session's card."""

from collections.abc import Iterable, Sequence

from backbrief.core.card.evidence import Subagent
from backbrief.core.card.metrics import Tally
from backbrief.schemas.card import About, Card, Usage
from backbrief.schemas.event import Entry

CARD_VERSION = 1


def build_card(
    entries: Iterable[Entry],
    *,
    about: About,
    usage: Usage,
    subagents: Sequence[Subagent] = (),
    ticket_patterns: Sequence[str] | None = None,
) -> Card:
    tally = Tally(ticket_patterns)
    for entry in entries:
        tally.add(entry)
    started, ended = about.started_at or tally.started_at, about.ended_at or tally.ended_at
    duration = ended - started if started and ended else None
    return Card(version=CARD_VERSION, about=about, metrics=tally.metrics(usage, duration), touched=tally.touched())
