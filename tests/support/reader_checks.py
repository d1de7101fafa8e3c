"""Checks that hold for any reader: the corpus's figures, and fields of the wrong type."""

import copy
import json
import random
from contextlib import suppress

from backbrief.harnesses.incremental import read_batches
from backbrief.harnesses.registry import all_harnesses
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import Cursor, Kind, Status
from tests.support.corpus import CORPUS
from tests.support.reading import read_sessions

_TOKENS = ("input", "output", "cache_read", "cache_write")
_WRONG_VALUES = (None, True, -1, 2**70, 1.5, float("nan"), "", "\0\ud800", [], [None], [{}], {}, {"type": []})


def own_figures(session):
    own = [entry for entry in session.entries if not entry.inherited]
    calls = [entry for entry in own if entry.kind is Kind.TOOL_CALL]
    results = [entry for entry in own if entry.kind is Kind.TOOL_RESULT]
    meant = {call.call_id: call.edits for call in calls}
    edits = [result.edits or meant.get(result.call_id, ()) for result in results if result.status is Status.PASSED]
    usage = [call for call in session.usage.values() if not call.auxiliary]
    tokens = {name: sum(getattr(call, name) for call in usage) for name in _TOKENS}
    return {
        "subagent": session.info.subagent,
        "prompts": sum(entry.kind is Kind.PROMPT and not entry.derived for entry in own),
        "tool_calls": sum(not call.derived for call in calls),
        "failed_tool_results": sum(result.is_error and not result.derived for result in results),
        "files_edited": sorted({edit.path for group in edits for edit in group}),
        "tokens": tokens if usage or session.info.reports_usage else None,
    }


def assert_matches_corpus(expected, root=CORPUS):
    [session] = [s for s in read_sessions(root / expected["file"]) if s.info.native_id == expected["native_id"]]
    figures = own_figures(session)
    if expected["failed_tool_results"] is None:
        assert figures.pop("failed_tool_results") == 0
    assert session.harness == expected["harness"]
    assert figures == {name: expected[name] for name in figures}
    assert session.passed_over == {}


def of_kind(session, kind):
    return [entry for entry in session.entries if entry.kind is kind]


def outcomes(session):
    return [(result.status, result.exit_code, result.text) for result in of_kind(session, Kind.TOOL_RESULT)]


def interjected(session):
    return [entry.text for entry in session.entries if entry.interjection]


def notices(session):
    return [entry.notice for entry in of_kind(session, Kind.NOTICE)]


def mutations(value, count=400):
    """Copies of `value`, each with three of its fields given a value of some other type."""
    chance = random.Random(7)
    for _ in range(count):
        mutant = copy.deepcopy(value)
        for holder, key in chance.sample(list(_fields(mutant)), 3):
            holder[key] = copy.deepcopy(chance.choice(_WRONG_VALUES))
        yield mutant


def assert_survives(harness, paths):
    """Each file is read or refused in words, most are read, and what the reader notes is fit for Postgres."""
    readings = []
    for path in paths:
        cursor, batches = Cursor(), []
        with suppress(UnreadableSourceError):
            batches = list(read_batches(path, all_harnesses()[harness], cursor, str))
        assert "\\u0000" not in json.dumps(cursor.state, allow_nan=False)
        readings.append(any(batch.events for batch in batches))
    assert sum(readings) > len(readings) * 0.7


def write_document(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document), encoding="utf-8")
    return path


def _fields(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _fields(value[key])
