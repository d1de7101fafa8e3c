import pytest

from backbrief.harnesses.registry import all_harnesses
from backbrief.schemas.event import Kind, Notice, Status
from tests.support.corpus import expected_sessions, needs_corpus
from tests.support.reader_checks import (
    assert_matches_corpus,
    assert_survives,
    interjected,
    mutations,
    notices,
    of_kind,
    outcomes,
    own_figures,
)
from tests.support.reading import read_in_pieces, read_sessions, write_lines

START = ("session.start", {"sessionId": "s1", "context": {"cwd": "/w", "branch": "fix", "repository": "acme/shop"}})


def log(*records):
    return [
        {"type": kind, "data": data, "id": f"r{n}", "parentId": None, "timestamp": f"2026-08-05T10:00:{n:02}Z"}
        for n, (kind, data) in enumerate(records)
    ]


def ran(call_id, tool, arguments, content="", **completion):
    return [
        ("tool.execution_start", {"toolCallId": call_id, "toolName": tool, "arguments": arguments}),
        (
            "tool.execution_complete",
            {"toolCallId": call_id, "success": True, "result": {"content": content}} | completion,
        ),
    ]


def shutdown(tokens_in, tokens_out):
    usage = {"inputTokens": tokens_in, "outputTokens": tokens_out, "cacheReadTokens": tokens_in // 2}
    return "session.shutdown", {"modelMetrics": {"big-1": {"usage": usage}}}


WORK = log(
    START,
    ("user.message", {"content": "Fix it\u2028now"}),
    ("assistant.message", {"messageId": "m1", "content": "On it", "toolRequests": [{"toolCallId": "a"}]}),
    *ran("a", "bash", {"command": "pytest"}, "1 failed\n<exited with exit code 1>"),
    *ran("b", "bash", {"command": "ls"}, "no trailer"),
    *ran("c", "bash", {"command": "rm x"}, success=False, error={"code": "denied", "message": "No"}),
    *ran("d", "apply_patch", "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch", "Added"),
    *ran("e", "bash", {"command": "make"}, "<command with shellId: 7 is still running after 30 seconds.>"),
    *ran("f", "read_bash", {"shellId": "7"}, "built\n<shellId: 7 completed with exit code 0>"),
    shutdown(100, 10),
    ("tool.user_requested", {"toolCallId": "g", "arguments": {"command": "date"}}),
    ("tool.execution_complete", {"toolCallId": "g", "success": False}),
    ("session.compaction_complete", {"summaryContent": "So far", "compactionTokensUsed": {"inputTokens": 9}}),
    ("skill.invoked", {"name": "review", "content": "Long text"}),
    ("session.error", {"errorType": "quota", "message": "None left"}),
    ("abort", {}),
    ("session.task_complete", {"summary": "Fixed"}),
    shutdown(300, 30),
)


@pytest.fixture
def read(tmp_path):
    return lambda records: read_sessions(write_lines(tmp_path / "s1" / "events.jsonl", records))[0]


def test_a_commands_status_is_its_exit_and_not_the_success_flag(read):
    session = read(WORK)
    assert outcomes(session)[:3] == [
        (Status.FAILED, 1, "1 failed\n"),
        (Status.UNKNOWN, None, "no trailer"),
        (Status.REFUSED, None, "No"),
    ]
    assert (own_figures(session)["failed_tool_results"], own_figures(session)["files_edited"]) == (2, ["a.py"])


def test_a_long_command_is_started_until_a_read_shows_its_end(read):
    results = [result for result in of_kind(read(WORK), Kind.TOOL_RESULT) if result.call_id == "e"]
    assert [(result.status, result.derived) for result in results] == [(Status.STARTED, False), (Status.PASSED, True)]


def test_notices_the_closing_summary_and_the_repository_are_kept(read):
    session = read(WORK)
    assert notices(session)[1:] == ["user_shell", "compaction", "skill", "usage_limit", "interrupted"]
    assert (session.entries[-1].kind, session.entries[-1].text) == (Kind.REPLY, "Fixed")
    assert (session.info.branch, session.info.remote) == ("fix", "https://github.com/acme/shop")


@pytest.mark.parametrize(("second", "output"), [(shutdown(300, 30), 30), (shutdown(40, 4), 14)])
def test_tokens_are_right_whether_a_resumed_session_counts_on_or_starts_again(read, second, output):
    records = log(START, shutdown(100, 10), second)
    expected = {"input": output * 5, "output": output, "cache_read": output * 5, "cache_write": 0}
    assert own_figures(read(records))["tokens"] == own_figures(read(records * 2))["tokens"] == expected


def test_a_subagents_words_are_not_the_sessions_own(read):
    records = log(START, ("user.message", {"content": "Look"}), ("assistant.message", {"content": "All tests pass"}))
    session = read([records[0], *(record | {"agentId": "x"} for record in records[1:])])
    assert notices(session) == [Notice.OTHER, Notice.OTHER]


def test_a_log_that_lost_its_start_is_named_by_its_folder(read):
    session = read([*WORK[1:], {"type": "hologram.shown", "data": {}}])
    assert (session.info.native_id, session.passed_over) == ("s1", {"unknown record type": 1})


def test_pieces_give_the_same_as_the_whole(tmp_path):
    path = write_lines(tmp_path / "events.jsonl", WORK)
    [whole], [pieced] = read_sessions(path), read_in_pieces(path, 60)
    assert (pieced.entries, pieced.usage) == (whole.entries, whole.usage)


def test_only_the_log_in_a_sessions_folder_is_a_transcript(tmp_path):
    folder = tmp_path / "session-state" / "0a1b2c3d-0000-4000-8000-000000000000"
    paths = [folder / "events.jsonl", folder.with_suffix(".jsonl"), folder / "session.db", folder / "files" / "a.json"]
    assert list(map(all_harnesses()["copilot-cli"].is_side_file, paths)) == [False, False, True, True]


def test_fields_of_the_wrong_type_never_raise(tmp_path):
    assert_survives("copilot-cli", (write_lines(tmp_path / "events.jsonl", mutant) for mutant in mutations(WORK)))


@needs_corpus
@pytest.mark.parametrize("expected", expected_sessions("copilot-cli"), ids=lambda expected: expected["native_id"])
def test_figures_match_the_corpus(expected):
    assert_matches_corpus(expected)


def test_steering_a_refusals_reason_and_a_typed_answer_are_interjections(read):
    refusal = {"code": "rejected", "message": "The user rejected this tool call. User feedback: keep it"}
    session = read(
        log(
            START,
            ("user.message", {"content": "Tidy"}),
            ("assistant.message", {"toolRequests": [{"toolCallId": "a"}]}),
            *ran("a", "bash", {"command": "rm x"}, content="", success=False, error=refusal),
            *ran("b", "ask_user", {}, "User responded: the red one"),
            *ran("c", "view", {}, "User responded: a file's text"),
            ("user.message", {"content": "gently"}),
            ("assistant.message", {"content": "Done"}),
            ("user.message", {"content": "Next", "delivery": "queued"}),
            ("user.message", {"content": "wait", "delivery": "steering"}),
        )
    )
    assert (interjected(session), own_figures(session)["prompts"]) == (["keep it", "the red one", "gently", "wait"], 4)


def test_a_hooks_reason_is_no_prompt(read):
    blocked = ("hook.end", {"output": {"decision": "block", "reason": "Lint fails"}})
    session = read(log(START, blocked, *[("user.message", {"content": "Lint fails"})] * 2))
    assert [entry.notice or entry.kind for entry in session.entries] == [Notice.CONTEXT, Kind.PROMPT]
