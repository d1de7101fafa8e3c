"""Makes events of what a person typed during a turn, where a harness keeps it inside some other record."""

from collections.abc import Iterable, Iterator

from backbrief.harnesses.values import as_records, as_text
from backbrief.schemas.event import Event, Kind


def interjections(texts: Iterable[str], call_id: str | None = None) -> Iterator[Event]:
    """One event for each text that is not blank. `call_id` is the call that the person was answering."""
    for text in filter(None, map(str.strip, texts)):
        yield Event(kind=Kind.PROMPT, text=text, call_id=call_id, interjection=True, derived=True)


def words_after(opening: str, text: str, *closings: str) -> list[str]:
    """The person's words in a harness's sentence: after `opening` on its first line, and before any of `closings`."""
    before, found, words = text.partition(opening)
    if not found or "\n" in before:
        return []
    for closing in closings:
        words = words.partition(closing)[0]
    return [words]


def typed_answers(answers: Iterable[object], questions: object) -> list[str]:
    """The answers that were typed, and not picked from the `options` of `questions`."""
    options = (option for question in as_records(questions) for option in as_records(question.get("options")))
    labels = {part for option in options for part in as_text(option.get("label")).split(", ")}
    # Several picks are joined by commas.
    return [answer for answer in map(as_text, answers) if not labels.issuperset(answer.split(", "))]
