"""Makes the events for what a harness, rather than a person or a model, put in a transcript."""

from backbrief.schemas.event import Event, Kind, Notice


def notice(kind: Notice, text: str = "") -> Event:
    return Event(kind=Kind.NOTICE, notice=kind, text=text)


def skill_notice(name: str) -> Event:
    return Event(kind=Kind.NOTICE, notice=Notice.SKILL, text=name, skill=name or None)
