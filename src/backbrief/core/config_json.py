"""Reads the config file's JSON, and refuses the slips that would silently drop a setting."""

import json
from collections import Counter
from collections.abc import Collection
from difflib import SequenceMatcher
from typing import Any

_ALIKE = 0.8
_RULE_FLAGS = ("exclude", "localonly")


def parse_object(content: bytes) -> dict[str, Any]:
    """Parses one JSON object, or raises ValueError with the cause."""
    if not content.strip(b"\xef\xbb\xbf \t\r\n"):
        raise ValueError("the file is empty. For the defaults, write {} in it")
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}. JSON allows no comments or trailing commas") from error
    if not isinstance(document, dict):
        raise ValueError("the file must hold one JSON object")
    return document


def meant_key(key: str, value: object, sections: Collection[str], nested: Collection[str]) -> str | None:
    """Returns the key of ours that an unknown top-level key was meant to be, or None if it is another program's.

    `nested` are dotted keys, such as `summaries.chain`, that a misplaced brace may have put at the top.
    """
    letters = _letters(key)
    if _holds_rule({key: value}):
        return "projects"
    misspelled = (name for name in sections if _is_near(letters, _letters(name)))
    misplaced = (name for name in nested if letters == _letters(name.rpartition(".")[2]))
    return next(misspelled, None) or next(misplaced, None)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f'the key "{key}" is repeated, and only the last would count. Join the two')
    return dict(pairs)


def _is_near(key: str, ours: str) -> bool:
    is_one_slip = abs(len(key) - len(ours)) <= 1 and SequenceMatcher(None, key, ours).ratio() >= _ALIKE
    return is_one_slip or sorted(key) == sorted(ours) or key in (ours.replace("ies", "y"), ours.replace("ies", "ys"))


def _holds_rule(value: object, depth: int = 4) -> bool:
    if isinstance(value, list):
        return depth > 0 and any(_holds_rule(each, depth - 1) for each in value)
    return isinstance(value, dict) and any(
        (_letters(key) in _RULE_FLAGS and each is True) or (depth > 0 and _holds_rule(each, depth - 1))
        for key, each in value.items()
    )


def _letters(key: str) -> str:
    return "".join(filter(str.isalnum, key.casefold()))
