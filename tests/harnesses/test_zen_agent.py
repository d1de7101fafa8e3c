import json
from pathlib import Path

import pytest

from backbrief.harnesses.zen_agent import HARNESS
from backbrief.schemas.event import Kind, Notice, Status
from tests.support.corpus import expected_sessions
from tests.support.growth import told
from tests.support.reader_checks import assert_matches_corpus, assert_survives, mutations, of_kind, own_figures
from tests.support.reading import read_in_pieces, read_sessions, write_lines

META = {"type": "meta", "id": "z1", "model": "router/acme/m1", "workdir": "/srv/kiln"}


def message(role, content, **fields):
    return {"type": "message", "message": {"role": role, "content": content, **fields}}


def call(tool, **arguments):
    block = {"type": "toolCall", "id": tool, "name": tool, "arguments": arguments}
    return message("assistant", [block], usage={"input": 7, "output": 2})


def result(tool, text, is_error=False, **details):
    return message("toolResult", text, toolCallId=tool, toolName=tool, isError=is_error, details=details)


def trace(*records):
    return [{"at": "2026-11-01T08:00:00Z", **record} for record in records]


STORY = trace(
    {**META, "dispatch": {"task_id": "t_12ab34"}},
    message("user", "Ship it"),
    call("bash", command="git push -f"),
    {"type": "blocked", "name": "bash", "reason": "no force"},
    result("bash", "no force", True),
    call("delegate", objective="Look"),
    result("delegate", "Seen", sessionId="z2"),
    {"type": "end", "stopped": "done", "usage": {"input": 999}},
    {"type": "blocked", "name": "stop"},
    message("user", "Write the log"),
    {"type": "end", "stopped": "budget"},
    {**META, "resumed": "z1"},
    message("user", "Ship it"),
)


@pytest.fixture
def read(tmp_path):
    return lambda records: read_sessions(write_lines(tmp_path / "z.jsonl", records))[0]


@pytest.mark.parametrize("expected", expected_sessions("zen-agent"), ids=lambda record: record["native_id"])
def test_corpus_figures_are_met(expected):
    assert_matches_corpus(expected)


def test_a_stop_hooks_text_is_no_prompt_and_a_spent_budget_is_a_limit(read):
    session = read(STORY)
    assert [entry.text for entry in of_kind(session, Kind.PROMPT)] == ["Ship it", "Ship it"]
    assert [entry.notice for entry in of_kind(session, Kind.NOTICE)] == [
        Notice.CONTEXT,
        Notice.CONTEXT,
        Notice.USAGE_LIMIT,
    ]
    assert (session.entries[0].text, session.info.mode) == ("task_id: t_12ab34", "headless")


def test_a_guarded_call_is_refused_and_a_delegation_names_its_subagent(read):
    results = of_kind(read(STORY), Kind.TOOL_RESULT)
    assert [(entry.status, entry.subagent) for entry in results] == [(Status.REFUSED, None), (Status.PASSED, "z2")]


def test_tokens_come_from_messages_and_not_from_end_lines(read):
    assert [(call.provider, call.model, call.input) for call in read(STORY).usage.values()] == [
        ("router", "acme/m1", 7)
    ] * 2


@pytest.mark.parametrize(
    ("record", "outcome"),
    [
        (result("bash", "ok", code=0), ("ok", Status.PASSED, 0)),
        (result("bash", "no\n[exit 2]", True, code=2), ("no", Status.FAILED, 2)),
        (result("bash", "[killed: timeout]", True, code=None), ("[killed: timeout]", Status.FAILED, None)),
        (result("bash", "half", code=None), ("half", Status.UNKNOWN, None)),
    ],
)
def test_a_command_ends_as_observed(read, record, outcome):
    entry = read(trace(META, call("bash", command="make"), record)).entries[-1]
    assert (entry.text, entry.status, entry.exit_code) == outcome


def test_a_subagent_has_a_task_and_a_fork_has_a_prompt(read):
    child = read(trace({**META, "parent": "z0"}, message("user", "Look")))
    fork = read(trace({**META, "resumed": "z0"}, message("user", "Look")))
    assert (child.info.subagent, child.info.parent_native_id, told(child)) == (True, "z0", [(Notice.TASK, "Look")])
    assert (fork.info.subagent, fork.info.parent_native_id, own_figures(fork)["prompts"]) == (False, "z0", 1)


def test_an_error_is_told_once(read):
    failure = message("assistant", [], stopReason="error", errorMessage="bad gateway")
    session = read(trace(META, failure, {"type": "end", "stopped": "error", "error": "bad gateway"}))
    assert told(session) == [(Notice.API_ERROR, "bad gateway")]


def test_pieces_give_the_same_session_as_the_whole(tmp_path):
    path = write_lines(tmp_path / "z.jsonl", STORY)
    assert read_in_pieces(path, 40) == read_sessions(path)


def test_fields_of_wrong_types_never_raise(tmp_path):
    assert_survives("zen-agent", (write_lines(tmp_path / "z.jsonl", mutant) for mutant in mutations(STORY, 200)))


def test_its_variable_and_its_config_name_the_usual_places(tmp_path, monkeypatch):
    (tmp_path / "zen.json").write_text(json.dumps({"sessionsDir": "~/traces"}))
    monkeypatch.setenv("ZEN_CONFIG", str(tmp_path / "zen.json"))
    monkeypatch.setenv("ZEN_SESSIONS_DIR", str(tmp_path / "vault"))
    assert list(HARNESS.usual_places()) == [tmp_path / "vault", Path.home() / "traces", Path.home() / ".zen/sessions"]
