"""Finds what a person typed at a permission prompt or a question, which Claude Code stores with the tool's result."""

from backbrief.harnesses.claude_code.messages import user_events
from backbrief.harnesses.files import Record
from backbrief.harnesses.interjections import typed_answers, words_after
from backbrief.harnesses.values import as_record, as_text
from backbrief.schemas.event import Event, Kind, Status

_REMINDER = "\n\nNote: The user's next message may contain a correction"
# The harness writes these in the person's name, when they pick "Chat about this" or end a plan's interview.
_CANNED = ("The user wants to clarify these questions", "The user has indicated they have provided enough answers")
_NOT_TYPED = ("Tool loaded.", "[Image")


def words_in_result(result: Event, details: Record) -> list[str]:
    """The reason given for declining a call, or the answers and notes typed in reply to its questions."""
    if result.status is Status.REFUSED:
        return [words for words in words_after("he user said:", result.text, _REMINDER) if _is_typed(words)]
    if "questions" not in details:
        return []
    notes = [as_text(as_record(each).get("notes")) for each in as_record(details.get("annotations")).values()]
    return list(dict.fromkeys(typed_answers(as_record(details.get("answers")).values(), details["questions"]) + notes))


def words_beside_results(record: Record, blocks: list[Record]) -> list[str]:
    """What was typed when allowing a call, which follows its result as a block of text."""
    texts = (as_text(block.get("text")) for block in blocks if block.get("type") == "text")
    events = (event for text in texts for event in user_events(record, text))
    return [event.text for event in events if event.kind is Kind.PROMPT and not event.text.startswith(_NOT_TYPED)]


def _is_typed(words: str) -> bool:
    return not words.lstrip().startswith(_CANNED)
