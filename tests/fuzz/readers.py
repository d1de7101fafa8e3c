"""What must hold for every reader, whatever the file."""

import json
from dataclasses import asdict
from itertools import zip_longest

from backbrief.core.card.build import build_card
from backbrief.core.card.evidence import gather
from backbrief.core.card.markdown import render
from backbrief.core.claims.audit import audit
from backbrief.core.entries import load_sessions
from backbrief.core.storable import storable_json
from backbrief.core.summary.compact import compact
from backbrief.harnesses.incremental import read_batches, starting_point
from backbrief.harnesses.registry import recognise
from backbrief.schemas.card import About, Card, SessionUsage
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import ID_NAMESPACE, Cursor, Kind
from backbrief.store.tables import metadata
from tests.fuzz import specimens
from tests.fuzz.mutations import bodies, damage, mutate, places, spoil
from tests.fuzz.pumping import assert_linear, pumped
from tests.support.archive import column, import_files, rows
from tests.support.check_context import REDACTOR

_PROMPT_CHARS = 4_000
_JUNK = (b"{", b'{"type": "user", "mess', b"\0\0\0\0", b"\xff\xfe\xfd", b"[]", b"7", b"null", b"{}", b"[" * 5_000)


def _specimen(chance, *, lines=False):
    """Whether the public samples are there does not change what the other cases of a seed are."""
    while True:
        harness, wants_public, pick = chance.choice(specimens.HARNESSES), chance.random() < 0.15, chance.random()
        found = (wants_public and specimens.public(harness)) or specimens.invented(harness)
        specimen = json.loads(found[int(pick * len(found))])
        if not lines or specimen["main"].endswith(".jsonl"):
            return specimen


def _mutant(chance, folder, **wanted):
    mutate(specimen := _specimen(chance, **wanted), chance)
    path = specimens.write(specimen, folder)
    if chance.random() < 0.1:
        damage(path, chance)
    return path


def _read(path):
    harness = recognise(path)
    return list(read_batches(path, harness, starting_point(path, harness, None), str)) if harness else []


def _read_or_refused(path):
    try:
        return _read(path)
    except UnreadableSourceError:
        return []


def read_or_refuse(chance, folder):
    """A file is refused in words, or gives events that can be carded, rendered and compacted."""
    _put_to_use(_mutant(chance, folder))


def _put_to_use(path):
    for session in load_sessions(_read_or_refused(path)):
        about = About(id=ID_NAMESPACE, harness=session.harness, native_id=session.info.native_id, cwd=session.info.cwd)
        card = build_card(session.entries, about=about, usage=SessionUsage())
        render(Card.model_validate_json(card.model_dump_json())).encode()
        evidence = gather(session.entries)
        limits = {"max_chars": _PROMPT_CHARS, "max_segments": 3}
        model_input = compact(session.entries, evidence, audit(evidence), redact=REDACTOR.redact, **limits)
        assert len(model_input.final_input()) <= _PROMPT_CHARS, "the model's input is over its limit"


def store(chance, folder):
    """Postgres takes whatever a reader gives, and every session gets its card. It empties the archive."""
    rows("; ".join(f"DELETE FROM {table.name}" for table in reversed(metadata.sorted_tables)))
    [report] = import_files(_mutant(chance, folder))
    assert "database refuses" not in (report.error or ""), report.error
    assert "reader fail" not in (report.error or ""), report.error
    uncarded = "SELECT id FROM archive_sessions WHERE id NOT IN (SELECT session_id FROM session_cards)"
    assert not column(uncarded), "a session has no card"


def _said(batches):
    events = (keyed.event for batch in batches for keyed in batch.events)
    return {event.text for event in events if event.kind in (Kind.PROMPT, Kind.REPLY, Kind.TOOL_CALL)}


def junk_line(chance, folder):
    """A line that is no record changes no event, wherever it stands."""
    path = specimens.write(_specimen(chance, lines=True), folder)
    clean, lines = _read(path), path.read_bytes().splitlines(keepends=True)
    lines.insert(at := chance.randint(0, len(lines)), (junk := chance.choice(_JUNK)) + b"\n")
    path.write_bytes(b"".join(lines))
    changed = _said(_read(path)) ^ _said(clean)
    assert not changed, f"{clean[0].harness} is misled by a junk line: {junk[:30]} at {at}"


def spoiled_line(chance, folder):
    """A line with a bad field costs no more of the other lines than leaving it out would."""
    specimen = _specimen(chance, lines=True)
    records = specimen["files"][specimen["main"]]
    at = chance.randrange(len(records))
    clean = _read(specimens.write(specimen, folder))
    record = [records.pop(at)]
    others = _said(clean) & _said(_read_or_refused(specimens.write(specimen, folder)))
    others = {text for text in others if json.dumps(text)[1:-1] not in json.dumps(record)}
    holder, key = chance.choice(list(places(record)))
    spoil(holder, key, chance)
    records[at:at] = record
    lost = others - _said(_read_or_refused(specimens.write(specimen, folder)))
    assert not lost, f"{clean[0].harness} loses other lines to a bad {key}: at {at}, {lost}"


def _kept(batches):
    """As the ledger keeps them: one event for each key."""
    events = {}
    for batch in batches:
        for keyed in batch.events:
            events.setdefault((batch.session_id, keyed.key), keyed.event)
    # By session: a file that holds several gives them in turns as it grows.
    by_session = sorted(events.items(), key=lambda item: item[0][0])
    sessions = sorted(load_sessions(batches), key=lambda session: session.info.native_id)
    return [*(event for _, event in by_session), *(call for session in sessions for call in session.usage.values())]


def pieces(chance, folder):
    """A file that is read as it grows, cut anywhere, gives what it gives when read whole."""
    path = _mutant(chance, folder, lines=True)
    if not _read_or_refused(path):
        return
    harness, data = recognise(path), path.read_bytes()
    # From the same depth of the stack as the pieces, as that decides which lines are nested too deeply.
    whole = list(read_batches(path, harness, starting_point(path, harness, None), str))
    cursor, batches = None, []
    for end in (*sorted(chance.choices(range(len(data)), k=3)), len(data)):
        path.write_bytes(data[:end])
        if cursor is None and recognise(path) is not harness:
            continue
        moved = starting_point(path, harness, cursor)
        earlier = batches if moved.offset else []
        try:
            batches = [*earlier, *read_batches(path, harness, moved, str)]
        except UnreadableSourceError:
            cursor = None
        else:
            cursor = Cursor(**json.loads(json.dumps(storable_json(asdict(moved)), allow_nan=False)))
    for grown, at_once in zip_longest(_kept(batches), _kept(whole)):
        assert grown == at_once, f"{harness.name} reads a growing file differently: {_difference(grown, at_once)}"


def _difference(one, other):
    if type(one) is not type(other):
        return one, other
    return {name: (value, getattr(other, name)) for name, value in asdict(one).items() if value != asdict(other)[name]}


def reader_growth(chance, folder):
    """Time is linear in the length of any one text, and of any one list."""
    specimen = _specimen(chance)
    found = [place for body in bodies(specimen) for place in places(body)]
    holder, key = chance.choice(
        [(each, key) for each, key in found if isinstance(each, list) or type(each[key]) is str]
    )
    old = holder[key]
    if isinstance(old, str):
        grow = pumped(old, chance)

        def resize(size):
            holder[key] = grow(size)
    else:
        items, count = list(holder), chance.randint(1, 3)
        run = json.dumps(items[key : key + count])

        def resize(size):
            # Ids that differ from copy to copy, or the copies would be taken for repeats.
            copies = (run.replace('d": "', f'd": "{number}') for number in range(size // 40))
            holder[key:] = [*(item for each in copies for item in json.loads(each)), *items[key:]]

    def sized(size):
        resize(size)
        return specimens.write(specimen, folder)

    assert_linear(_put_to_use, sized, 4_000, f"{specimen['main']} at {key}")
