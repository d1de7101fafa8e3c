"""Turns a reader's stream into redacted, keyed batches of bounded size."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, TypeVar

from backbrief.schemas.batch import Batch, KeyedEvent
from backbrief.schemas.event import Cursor, Event, FileEdit, Item, PassedOver, SessionInfo, UsageCall

Redact = Callable[[str], str]
Labelled = TypeVar("Labelled", SessionInfo, UsageCall)

BATCH_CHARS = 4_000_000
BATCH_ITEMS = 5_000
MAX_LABEL_CHARS = 1_000

# Ids and folders are indexed, and Postgres takes no index entry over 2,704 bytes.
_MAX_LABEL_BYTES = 2_400
_EVENT_IDS = ("native_id", "origin", "response_id", "rewinds", "call_id", "subagent")
_ids_of = attrgetter(*_EVENT_IDS)
_FIRST_VALUE_WINS = {"cwd", "opened_at"}
# Near the ends of the calendar a time cannot be shown in every zone.
_YEARS = range(1900, 9000)


def to_batches(items: Iterable[Item], cursor: Cursor, harness: str, redact: Redact) -> Iterator[Batch]:
    """Reads `items` to their end. The cursor's counts are brought up to date with them."""
    from_start = cursor.offset == 0
    session: _OpenSession | None = None
    passed_over = Counter(cursor.passed_over)
    lasting = Counter(cursor.passed_over)
    for item in items:
        if isinstance(item, PassedOver):
            passed_over[item.reason] += 1
            if not item.for_now:
                lasting[item.reason] += 1
        elif isinstance(item, SessionInfo) and (session is None or not session.is_same(item)):
            if session is not None:
                yield session.flush(passed_over, complete=from_start)
                passed_over, cursor.occurrences = Counter(), {}
            session = _OpenSession(harness, item, cursor, redact)
        elif session is not None:
            session.add(item)
            if session.is_full:
                yield session.flush(passed_over, complete=False)
    cursor.passed_over = dict(lasting)
    if session is not None:
        yield session.flush(passed_over, complete=from_start)
    if cursor.offset == 0:
        cursor.occurrences, cursor.passed_over = {}, {}


def digest64(*parts: str) -> int:
    """A signed 64-bit digest, to fit a Postgres `bigint`."""
    data = "\0".join(parts).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.sha256(data).digest()[:8], signed=True)


def storable(text: str) -> str:
    """Postgres takes neither NUL nor a lone surrogate."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "\ufffd")


def storable_json(value: Any, redact: Redact = str) -> Any:
    if isinstance(value, dict):
        return {storable_json(key): storable_json(item, redact) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable_json(item, redact) for item in value]
    return redact(storable(value)) if isinstance(value, str) else value


def clean_event(event: Event, redact: Redact) -> None:
    event.text, event.at = redact(storable(event.text)), _plausible(event.at)
    if not _is_plain("".join(filter(None, _ids_of(event)))):
        for name in _EVENT_IDS:
            if value := getattr(event, name):
                setattr(event, name, _shortened(storable(value[:MAX_LABEL_CHARS])))
    if event.tool:
        event.tool = _label(event.tool, redact)
    if event.skill:
        event.skill = _label(event.skill, redact)
    if event.paths:
        event.paths = tuple(_label(path, redact) for path in event.paths)
    if event.edits:
        event.edits = tuple(FileEdit(_label(edit.path, redact), edit.operation) for edit in event.edits)


def cleaned(record: Labelled, redact: Redact) -> Labelled:
    """Ids are not redacted: two that became one placeholder would merge what they name."""
    values = {name: getattr(record, name) for name in record.__slots__}
    for name, value in values.items():
        if isinstance(value, str):
            values[name] = _shortened(storable(value[:MAX_LABEL_CHARS])) if _is_id(name) else _label(value, redact)
        elif isinstance(value, datetime):
            values[name] = _plausible(value)
    return type(record)(**values)


def _is_plain(ids: str) -> bool:
    return len(ids) <= MAX_LABEL_CHARS and ids.isascii() and "\0" not in ids


def _plausible(time: datetime | None) -> datetime | None:
    return time.astimezone(UTC) if time and time.year in _YEARS else None


def _is_id(name: str) -> bool:
    return name.endswith("_id") or name in {"origin", "scope"}


def _label(text: str, redact: Redact) -> str:
    return _shortened(redact(storable(text))[:MAX_LABEL_CHARS])


def _shortened(label: str) -> str:
    return label if label.isascii() else label.encode()[:_MAX_LABEL_BYTES].decode(errors="ignore")


class _OpenSession:
    def __init__(self, harness: str, info: SessionInfo, cursor: Cursor, redact: Redact) -> None:
        self._harness, self._info, self._cursor, self._redact = harness, replace(info), cursor, redact
        self._keys: dict[int, None] = {}
        self._events: list[KeyedEvent] = []
        self._usage: dict[str, UsageCall] = {}
        self._chars = 0

    def is_same(self, info: SessionInfo) -> bool:
        return (info.native_id, info.scope) == (self._info.native_id, self._info.scope)

    @property
    def is_full(self) -> bool:
        return self._chars >= BATCH_CHARS or len(self._events) + len(self._usage) >= BATCH_ITEMS

    def add(self, item: SessionInfo | Event | UsageCall) -> None:
        if isinstance(item, Event):
            self._add_event(item)
        elif isinstance(item, UsageCall):
            known = self._usage.get(item.call_id)
            if known is None or item.output >= known.output:
                self._usage[item.call_id] = item
        else:
            for name in item.__slots__:
                if (value := getattr(item, name)) and not (name in _FIRST_VALUE_WINS and getattr(self._info, name)):
                    setattr(self._info, name, value)

    def flush(self, passed_over: Counter[str], *, complete: bool) -> Batch:
        batch = Batch(
            harness=self._harness,
            reader_version=self._cursor.reader_version,
            info=cleaned(self._info, self._redact),
            events=self._events,
            usage=[cleaned(call, self._redact) for call in self._usage.values()],
            passed_over=dict(passed_over),
            all_keys=list(self._keys) if complete else None,
        )
        self._events, self._usage, self._chars = [], {}, 0
        return batch

    def _add_event(self, event: Event) -> None:
        key = self._key(event)
        if key not in self._keys:
            self._keys[key] = None
            self._chars += len(event.text)
            clean_event(event, self._redact)
            self._events.append(KeyedEvent(key, event))

    def _key(self, event: Event) -> int:
        content = (event.kind, event.status or "", event.text)
        if event.native_id:
            return digest64(event.native_id, *content)
        # A rewrite may stamp its lines anew, so the time is no part of the key: equal events are told apart by count.
        fingerprint = format(digest64(event.call_id or "", *content), "x")
        occurrence = self._cursor.occurrences[fingerprint] = self._cursor.occurrences.get(fingerprint, 0) + 1
        return digest64(fingerprint, str(occurrence))
