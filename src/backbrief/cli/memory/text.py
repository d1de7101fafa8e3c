"""A fact on a terminal."""

from collections.abc import Mapping
from typing import Any

from backbrief.cli.output import say
from backbrief.core.text import counted, one_line

Fact = Mapping[str, Any]


def headline(fact: Fact) -> str:
    return one_line(f"{fact['subject']}: {fact['claim']}")


def origin(fact: Fact) -> str:
    """Says where a fact came from, as in `gotcha · orchard · session 1a2b3c4d e8 · seen in 6 sessions`."""
    parts = [fact["kind"], one_line(fact["project"] or "all projects", 40)]
    parts += ["stated by a person"] if fact["author"] == "person" else []
    parts += [f"session {each['session_id'][:8]} {' '.join(each['refs'][:4])}" for each in fact["sources"][:1]]
    parts += [f"seen in {counted(fact['seen_in'], 'session')}"] if fact["seen_in"] > 1 else []
    parts += ["its source was forgotten"] if fact["source_lost_at"] else []
    return " · ".join(parts)


def print_fact(fact: Fact) -> None:
    say(f"{fact['id'][:8]}  {headline(fact)}")
    say(f"  {fact['status']} · {origin(fact)}")
    if fact["superseded_by"]:
        say(f"  Superseded by {fact['superseded_by'][:8]}")
    if fact["reason"]:
        say(f"  Reason: {fact['reason']}")
    for each in fact["evidence"]:
        say(f"  {each['ref']} {each['kind'].replace('_', ' ')}: {each['text']}")
    for wording in fact.get("wordings", ()):
        say(f"  Also worded: {one_line(wording)}")
    for old in fact.get("history", ()):
        say(f"  Until {old['decided_at'][:10]}, as {old['id'][:8]}: {headline(old)}")
    print_relations(fact)


def print_relations(fact: Fact) -> None:
    for lead, others in (("Conflicts with", fact["conflicts"]), ("Similar to", fact["similar"])):
        for other in others[:3]:
            say(f"  {lead} {other['status']} {other['id'][:8]}: {one_line(other['claim'])}")
