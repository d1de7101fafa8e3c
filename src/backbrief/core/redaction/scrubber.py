"""Redacts text that was stored before, and remembers what it finds."""

import json
from collections.abc import Iterable
from typing import Any

from backbrief.core.redact import Redactor
from backbrief.core.redaction.literals import is_made_up, looks_secret
from backbrief.core.redaction.rule import Span, encoded, placeholder, replaced
from backbrief.core.redaction.tool_calls import CallReader
from backbrief.core.storable import clean_event
from backbrief.schemas.event import Event

_SHORTEST_LEARNED = 8
# Each is looked for in every later text, and a dump of a table can hold thousands.
_MOST_LEARNED = 200


class Scrubber:
    """Applies today's rules, and removes the secrets that they found earlier wherever else those stand.

    A summary or a later command repeats a secret without the surroundings by which a rule knew it.
    """

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._kinds: set[str] = set()
        self.learned: dict[str, str] = {}
        """The kind of each secret found so far that could be mistaken for nothing else."""

    def take_kinds(self) -> set[str]:
        """Returns the kinds of secret removed since the last call."""
        kinds, self._kinds = self._kinds, set()
        return kinds

    def text(self, text: str) -> str:
        text = self._redactor.redact(text, on_find=self._note)
        for secret, kind in self.learned.items():
            if secret in text:
                text = text.replace(secret, placeholder(kind))
                self._kinds.add(kind)
        return text

    def json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.json(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def event(self, event: Event, calls: CallReader | None) -> None:
        """Redacts the event in place, as an import would today."""
        clean_event(event, self.text)
        if calls and (spans := calls.secrets_in(event)):
            data = encoded(event.text)
            self._note(data, spans)
            event.text = replaced(data, spans).decode()

    def _note(self, data: bytes, spans: Iterable[Span]) -> None:
        for start, end, kind in spans:
            self._kinds.add(kind)
            value = data[start:end]
            is_distinctive = len(value) >= _SHORTEST_LEARNED and (is_made_up(value) or looks_secret(value))
            if is_distinctive and len(self.learned) < _MOST_LEARNED:
                secret = value.decode(errors="surrogatepass")
                self.learned |= dict.fromkeys((secret, json.dumps(secret, ensure_ascii=False)[1:-1]), kind)
