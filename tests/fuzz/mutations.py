"""Changes a specimen as a crash, a newer harness or a hostile author might."""

import copy
import inspect
import json
import re
import sys
from contextlib import suppress

from tests.fuzz.specimens import dumps, verbatim

_WRONG_TYPES = (None, True, False, 0, 1.5, "", "x", [], [None], [[]], ["x"], [{}], {}, {"type": []}, {"text": {}})
_NUMBERS = (
    *(-1, 2**31, 2**48 - 1, -(2**47), 2**63, -(2**63) - 1, 10**30, 1e308, -0.0, 1e-320),
    *(float("nan"), float("inf"), float("-inf"), verbatim("1e999"), verbatim("9" * 400), "9" * 5_000, "-1", "²", "٣"),
)
_TIMES = (
    *("0001-01-01T00:00:00+23:59", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", "9999-12-31T23:59:59Z"),
    *("1900-01-01T00:00:00Z", "8999-12-31T23:59:59Z", "2026-02-30T00:00:00Z", "2026-03-02", "2026-03-02T09:00:00"),
    *(1, 99_999_999_999, 253_402_300_799_999, 10**18),
)
_SPLINTERS = (
    *("\0", "\ud800", "\udfff", "\u2028", "\ufeff", "\x1b[31m", "\r", "\n", " ", "\\", '"', "%", "%00", "İ", "²"),
    *("/", "../", "://[", "<", "{", "-", "9" * 25, "9" * 5_000, "".join(map(chr, range(0x20000, 0x20600)))),
)
_LONG_NUMBERS = ("0", "9" * 10, "9" * 19, "9" * 400, "9" * 5_000, "²", "٣")
_HOLDS_ANYTHING = ("input", "args", "arguments", "result", "response", "dispatch", "error", "output", "action")
_TELLS_THE_TYPE = ("type", "role", "subtype", "kind", "status")


def places(value):
    """Every (container, key) within a value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def bodies(specimen):
    """The parts that may change: all but the files' names and a database's schema."""
    for name, content in specimen["files"].items():
        if name.endswith(".db"):
            yield from content["rows"].values()
        elif not isinstance(content, str):
            yield content


def mutate(specimen, chance):
    for _ in range(chance.choice((1, 1, 2, 3, 5))):
        if found := [place for body in bodies(specimen) for place in places(body)]:
            change = chance.choice((spoil, spoil, spoil, _remove, _borrow, _borrow, _reorder, _everywhere, _everywhere))
            change(*chance.choice(found), chance, found)


def spoil(holder, key, chance, found=()):
    """Gives one field a bad value. JSON inside a string is changed within."""
    old = holder[key]
    if isinstance(old, str) and old.startswith(("{", "[")) and chance.random() < 0.8:
        with suppress(ValueError, RecursionError, IndexError):
            inner = json.loads(old)
            spoil(*chance.choice(list(places(inner))), chance)
            holder[key] = dumps(inner)
            return
    holder[key] = _bad_value(old, str(key).lower(), chance)


def _bad_value(old, name, chance):
    if chance.random() < 0.6:
        if _is_time(name):
            return chance.choice(_TIMES)
        if isinstance(old, str) and not old.startswith("<verbatim"):
            at = chance.choice((0, len(old), chance.randint(0, len(old))))
            return old[:at] + chance.choice(_SPLINTERS) + old[at:] * (chance.random() < 0.8)
        if isinstance(old, int | float):
            return chance.choice(_NUMBERS)
    if chance.random() < 0.15:
        return _nested(chance)
    return copy.deepcopy(chance.choice(chance.choice((_WRONG_TYPES, _WRONG_TYPES, _NUMBERS))))


def _nested(chance):
    """Just under Python's limit is the hard case: the value is parsed, and what walks it next runs out of stack."""
    room = sys.getrecursionlimit() - len(inspect.stack(0))
    depth = chance.choice((room // 2, room * 3, *range(room - 24, room - 4)))
    return verbatim("[" * depth + "]" * depth)


def _everywhere(holder, key, chance, found):
    """One fault in many fields at once: most fields are never looked at, and it is the others that count."""
    splinter, digits = chance.choice(_SPLINTERS), chance.choice(_LONG_NUMBERS)
    number, time, nested = chance.choice(_NUMBERS), chance.choice(_TIMES), _nested(chance)
    rewrite = chance.choice(
        (
            lambda old, name: old + splinter if isinstance(old, str) else old,
            lambda old, name: re.sub(r"\b\d+\b", digits, old) if isinstance(old, str) and not _is_time(name) else old,
            lambda old, name: number if type(old) is int else old,
            lambda old, name: time if _is_time(name) else old,
            lambda old, name: old | {"extra": nested} if isinstance(old, dict) and name in _HOLDS_ANYTHING else old,
        )
    )
    share = chance.choice((0.2, 0.5, 1))
    for other, name in found:
        if name not in _TELLS_THE_TYPE and chance.random() < share:
            other[name] = rewrite(other[name], str(name).lower())


def _is_time(name):
    return "time" in name or name.endswith(("_at", "created", "completed", "updated")) or name == "at"


def _remove(holder, key, chance, found):
    del holder[key]


def _borrow(holder, key, chance, found):
    """An id from elsewhere makes cycles, orphans and twins. Another field's value makes a record of another type."""
    is_id = any(word in str(key).lower() for word in ("id", "parent"))
    alike = [(other, name) for other, name in found if name == key or (is_id and str(name).lower().endswith("id"))]
    other, name = chance.choice(alike)
    holder[key] = copy.deepcopy(other[name])


def _reorder(holder, key, chance, found):
    if not (lists := [other for other, _ in found if isinstance(other, list)]):
        return
    items = chance.choice(lists)
    at, to = chance.randrange(len(items)), chance.randrange(len(items))
    match chance.randrange(4):
        case 0:
            items.insert(to, copy.deepcopy(items[at]))
        case 1:
            items.insert(to, items.pop(at))
        case 2:
            chance.shuffle(items)
        case _:
            del items[at:]


def damage(path, chance):
    """Cuts the file short, or overwrites a few of its bytes."""
    data = bytearray(path.read_bytes())
    if chance.random() < 0.4:
        del data[chance.randint(0, len(data)) :]
    else:
        # A database is mostly empty space.
        used = [at for at, byte in enumerate(data) if byte]
        for at in chance.sample(used, min(len(used), 3)):
            data[at] = chance.randrange(256)
    path.write_bytes(data)
