import pytest

from backbrief.schemas.event import Notice, Standing, Status
from tests.support.corpus import expected_sessions, needs_corpus
from tests.support.reader_checks import (
    assert_matches_corpus,
    assert_survives,
    interjected,
    mutations,
    notices,
    outcomes,
    own_figures,
    write_document,
)
from tests.support.reading import read_in_pieces, read_sessions, write_lines

BEGUN = 1785600000000
METADATA = {"type": "metadata", "protocol_version": "1.4"}


def code_log(*records):
    return [METADATA, *(record | {"time": BEGUN + n // 2 * 1000} for n, record in enumerate(records))]


def prompt(text, **origin):
    return {"type": "turn.prompt", "input": [{"type": "text", "text": text}], "origin": {"kind": "user"} | origin}


def loop(**event):
    return {"type": "context.append_loop_event", "event": event}


def ran(name, arguments, output, **result):
    return [
        loop(type="tool.call", toolCallId="call_0", name=name, args=arguments),
        loop(type="tool.result", toolCallId="call_0", result={"output": output, **result}),
    ]


def cli_log(*messages):
    wrapped = ({"type": kind, "payload": payload} for kind, payload in messages)
    return [METADATA, *({"timestamp": 1785600000.5 + n, "message": message} for n, message in enumerate(wrapped))]


USAGE = {"type": "usage.record", "model": "acme/big-1", "usage": {"inputOther": 5, "output": 2}}
CODE = code_log(
    prompt("Fix it"),
    *ran("Bash", {"command": "pytest"}, "Command failed with exit code: 1.", isError=True),
    *ran("Write", {"path": "a.py"}, "Wrote"),
    USAGE,
    *ran("Edit", {"path": "b.py"}, 'Tool "Edit" was not run because the user said no', isError=True),
    *ran("Bash", {"command": "serve"}, "task_id: t1\npid: 4\nstatus: running"),
    *ran("Agent", {"prompt": "Look"}, "agent_id: agent-0\nstatus: completed"),
    prompt("Also this"),
    loop(type="content.part", part={"type": "text", "text": "Will do"}),
    USAGE,
    {"type": "turn.cancel"},
    {"type": "turn.ended", "reason": "cancelled"},
    {"type": "context.undo", "count": 1},
    {"type": "turn.ended", "reason": "failed", "error": {"code": "provider.rate_limit", "message": "Wait"}},
)
CLI = cli_log(
    ("TurnBegin", {"user_input": "Fix it"}),
    ("ContentPart", {"type": "text", "text": "On "}),
    ("ContentPart", {"type": "text", "text": "it"}),
    ("ToolCall", {"id": "a", "function": {"name": "Shell", "arguments": '{"command": "py'}}),
    ("ToolCallPart", {"arguments_part": 'test"}'}),
    ("StatusUpdate", {"token_usage": {"input_other": 5, "output": 2, "input_cache_read": 40}}),
    (
        "ToolResult",
        {"tool_call_id": "a", "return_value": {"is_error": True, "message": "Command failed with exit code: 2."}},
    ),
    (
        "SubagentEvent",
        {"event": {"type": "ToolCall", "payload": {"id": "b", "function": {"name": "Glob", "arguments": "{}"}}}},
    ),
    ("TurnEnd", {}),
)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "sessions" / "wd_shop_0123456789ab" / "session_1"


def read(folder, records, agent="main"):
    return read_sessions(write_lines(folder / "agents" / agent / "wire.jsonl", records))[0]


def test_each_result_belongs_to_its_own_call_even_where_ids_repeat(folder):
    session = read(folder, CODE)
    assert [status for status, _, _ in outcomes(session)] == ["failed", "passed", "refused", "started", "passed"]
    assert own_figures(session)["files_edited"] == ["a.py"]
    assert [(u.provider, u.model, u.input) for u in session.usage.values()] == [("acme", "big-1", 5)] * 2


def test_an_undo_withdraws_the_last_turn(folder):
    session = read(folder, CODE)
    assert notices(session) == [Notice.INTERRUPTED, Notice.REWIND, Notice.USAGE_LIMIT]
    assert [entry.text for entry in session.entries if entry.standing is Standing.REWOUND] == [
        "Also this",
        "Will do",
        "",
    ]


def test_a_subagent_is_linked_both_ways(folder):
    write_document(folder / "state.json", {"workDir": "/w", "title": "Fern"})
    parent = read(folder, CODE)
    child = read(folder, code_log(prompt("Look", kind="system_trigger", name="subagent")), "agent-0")
    assert (parent.info.title, child.info.cwd, child.info.parent_native_id) == ("Fern", "/w", "session_1")
    assert [entry.subagent for entry in parent.entries if entry.subagent] == [child.info.native_id]
    assert notices(child) == [Notice.TASK]


def test_what_a_fork_copied_is_not_its_own(folder):
    write_document(folder / "state.json", {"forkedFrom": "session_0", "createdAt": BEGUN + 5500})
    figures = own_figures(read(folder, CODE))
    assert (figures["prompts"], figures["tool_calls"], figures["tokens"]["input"]) == (1, 0, 5)


def test_logs_taken_out_of_their_folders_stay_apart(tmp_path):
    paths = [write_lines(tmp_path / f"{text}.jsonl", code_log(prompt(text))) for text in ("one", "two")]
    assert len({read_sessions(path)[0].info.native_id for path in paths}) == 2


def test_the_older_format_joins_what_was_written_in_parts(tmp_path):
    [session] = read_sessions(write_lines(tmp_path / "sessions" / ("a" * 32) / "old" / "wire.jsonl", CLI))
    assert [entry.text for entry in session.entries][:3] == ["Fix it", "On it", "pytest"]
    assert (session.info.native_id, outcomes(session)[0][:2], session.passed_over) == ("old", (Status.FAILED, 2), {})
    assert (own_figures(session)["tool_calls"], session.entries[-1].derived) == (1, True)
    assert own_figures(session)["tokens"] == {"input": 5, "output": 2, "cache_read": 40, "cache_write": 0}


def test_a_call_waits_for_the_rest_of_its_arguments(folder):
    assert read(folder, CLI[:5]).entries == read(folder, CLI).entries[:2]


def test_pieces_give_the_same_as_the_whole(folder):
    whole = read(folder, CODE)
    [pieced] = read_in_pieces(folder / "agents" / "main" / "wire.jsonl", 60)
    assert (pieced.entries, pieced.usage) == (whole.entries, whole.usage)


@pytest.mark.parametrize("records", [CODE, CLI], ids=["code", "cli"])
def test_fields_of_the_wrong_type_never_raise(tmp_path, records):
    assert_survives("kimi", (write_lines(tmp_path / "wire.jsonl", mutant) for mutant in mutations(records)))


@needs_corpus
@pytest.mark.parametrize("expected", expected_sessions("kimi"), ids=lambda expected: expected["native_id"])
def test_figures_match_the_corpus(expected):
    assert_matches_corpus(expected)


def test_steering_and_a_refusals_reason_are_interjections(folder):
    refusal = 'Tool "Bash" was not run because the user rejected the approval request. Reason: keep it'
    steer = prompt("gently") | {"type": "turn.steer"}
    session = read(folder, code_log(prompt("Tidy"), *ran("Bash", {"command": "rm x"}, refusal, isError=True), steer))
    assert (interjected(session), own_figures(session)["prompts"]) == (["keep it", "gently"], 2)


def test_the_archived_cli_has_interjections_too(folder):
    refusal = {"is_error": True, "message": "The tool call is rejected by the user. User feedback: keep it"}
    records = cli_log(
        ("TurnBegin", {"user_input": "Tidy"}),
        ("ToolResult", {"tool_call_id": "a", "return_value": refusal}),
        ("SteerInput", {"user_input": "gently"}),
    )
    [session] = read_sessions(write_lines(folder / "wire.jsonl", records))
    assert (interjected(session), own_figures(session)["prompts"]) == (["keep it", "gently"], 2)
