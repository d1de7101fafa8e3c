"""Secrets that only their place in a tool call gives away: a bare argument, or the bare value that was asked for."""

import re
from collections.abc import Iterator
from itertools import pairwise

from backbrief.core.redaction.labels import WORDS
from backbrief.core.redaction.literals import is_generated, is_given_secret, is_hex, is_made_up, looks_chosen
from backbrief.core.redaction.names import labels_an_id
from backbrief.core.redaction.rule import Span, compiled, encoded, lines_of, replaced
from backbrief.core.redaction.secret_commands import holds_secret, prints_secret
from backbrief.schemas.event import Action, Event, Kind

_MOST_WAITING = 100
_LONGEST_NAME = 60
_LONGEST_LONE_VALUE = 4_000
_LINE_NUMBER = re.compile(rb"\A\s*\d+(?:\xe2\x86\x92|\t)")
_MIXED_CASE = r"\d[a-zA-Z]*(?:[a-z][A-Z]|[A-Z][a-z])|(?:[a-z][A-Z]|[A-Z][a-z])\S*\d"
_SHELL_WORD = re.compile(rb"""["']?([\w!@#%^*+.~-]{12,}=*)["']?(?=[\s;)]|\Z)|\S+""")
_LONE_WORD = re.compile(rb"""\s*"?([\w!@#%^*+/.~-]{12,}=*)"?\s*""")
_NOT_ONE_VALUE = re.compile(rb"[\s=]|\[REDACTED:|\A[\[{]")
_STATUS = re.compile(rb"[A-Z][a-z]+[.!]?|[a-z]+ed|success|secret/\S+")


class CallReader:
    """Reads one session's events in order, to know a result by its call."""

    def __init__(self, asking: list[str]) -> None:
        self._asking = asking
        """The ids of the latest calls that ask for a secret. The list is the caller's, to keep between readings."""

    def secrets_in(self, event: Event) -> list[Span]:
        """Finds the secrets in the event's text, by offsets in its UTF-8 form."""
        if event.kind is Kind.TOOL_CALL:
            is_shell = event.action is Action.SHELL
            is_read = event.action is Action.READ and any(map(holds_secret, event.paths))
            if event.call_id and (is_read or (is_shell and prints_secret(event.text))):
                self._asking[:] = [*self._asking[1 - _MOST_WAITING :], event.call_id]
            return list(_arguments(encoded(event.text))) if is_shell else []
        if event.kind is not Kind.TOOL_RESULT:
            return []
        if event.call_id in self._asking:
            return list(_printed(encoded(event.text)))
        return list(_lone_value(encoded(event.text))) if len(event.text) <= _LONGEST_LONE_VALUE else []

    def redact(self, event: Event) -> None:
        """Redacts the event's text in place. Call it after the other rules, which know more of what they find."""
        if spans := self.secrets_in(event):
            event.text = replaced(encoded(event.text), spans).decode(errors="surrogatepass")


def _arguments(line: bytes) -> Iterator[Span]:
    """Finds the arguments that look made up. What follows the start of a here-document is a file's text."""
    line = line.partition(b"<<")[0]
    if not compiled(_MIXED_CASE).search(line):
        return
    for before, word in pairwise(_SHELL_WORD.finditer(line)):
        value = word[1]
        if value and _is_password_like(value) and not labels_an_id(before[0][-_LONGEST_NAME:].decode(errors="ignore")):
            yield Span(*word.span(1), "secret")


def _is_password_like(word: bytes) -> bool:
    """Whether a word is made up, and mixed as the names of pods, branches and commits are not."""
    return not (word.islower() or word.isupper() or word.startswith((b"-", b"."))) and is_made_up(word)


def _lone_value(output: bytes) -> Iterator[Span]:
    """Finds a made-up value that is all that some call printed."""
    lone = _LONE_WORD.fullmatch(output)
    if lone and _is_password_like(lone[1]):
        yield Span(*lone.span(1), "secret")


def _printed(output: bytes) -> Iterator[Span]:
    """Finds whatever could be the secret that was asked for."""
    lines = [(offset, line) for offset, line in lines_of(output, 0, len(output)) if line.strip()]
    for offset, line in lines:
        value = _LINE_NUMBER.sub(b"", line).strip(b" \t\r\"'")
        if _is_whole_secret(value, is_only_line=len(lines) == 1):
            start = offset + line.rindex(value)
            yield Span(start, start + len(value), "secret")
            continue
        previous, end = "", len(line.rstrip(b" \t\r\"',|}"))
        for token in WORDS.finditer(line):
            if word := token["word"]:
                is_secret = is_generated(word) or (token.end() == end and (is_hex(word) or looks_chosen(word)))
                if is_secret and not labels_an_id(previous):
                    yield Span(offset + token.start(), offset + token.end(), "secret")
                previous = word[-_LONGEST_NAME:].decode()


def _is_whole_secret(line: bytes, *, is_only_line: bool) -> bool:
    """Whether a line is one value. As the whole output it need only not be a number or a word such as `Success`."""
    if _NOT_ONE_VALUE.search(line.rstrip(b"=")) or not is_given_secret(line):
        return False
    return is_made_up(line) or (is_only_line and len(line) >= 7 and not (line.isdigit() or _STATUS.fullmatch(line)))
