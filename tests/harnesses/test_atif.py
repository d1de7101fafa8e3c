import json

import pytest

from backbrief.schemas.event import Action, Kind, Notice, Status
from tests.support.corpus import CORPUS, expected_sessions, needs_corpus
from tests.support.reader_checks import (
    assert_matches_corpus,
    assert_survives,
    mutations,
    notices,
    of_kind,
    outcomes,
    own_figures,
    write_document,
)
from tests.support.reading import read_sessions


def user(message):
    return {"source": "user", "message": message}


def step(tool, arguments, content=None, message="", **result):
    call = {"tool_call_id": "c", "function_name": tool, "arguments": arguments}
    results = [] if content is None else [{"source_call_id": "c", "content": content, **result}]
    return {"source": "agent", "message": message, "tool_calls": [call], "observation": {"results": results}}


def bash(command, message="", **wrapped):
    return step("bash", {"command": command}, json.dumps(wrapped), message)


def run(*steps, **fields):
    agent = {"name": "tester", "version": "1", "model_name": "acme/big-1"}
    return {"schema_version": "ATIF-v1.7", "session_id": "run", "agent": agent, "steps": list(steps), **fields}


@pytest.fixture
def read(tmp_path):
    return lambda document, name="trajectory.json": read_sessions(write_document(tmp_path / name, document))


def identities(sessions):
    return {(session.info.native_id, session.info.scope) for session in sessions}


def test_mini_swe_output_is_unwrapped_with_its_exit_status(read):
    timeout = "An error occurred: Command 'echo 9 passed; sleep 99' timed out after 30 seconds"
    [session] = read(
        run(
            bash("pytest", returncode=1, output="1 failed\n"),
            bash("make", returncode=0, output_head="start", output_tail="end", elided_chars=1200),
            bash("sleep 99", returncode=-1, output="", exception_info=timeout),
        )
    )
    assert [call.text for call in of_kind(session, Kind.TOOL_CALL)] == ["pytest", "make", "sleep 99"]
    assert outcomes(session) == [
        (Status.FAILED, 1, "1 failed\n"),
        (Status.PASSED, 0, "start\n[… 1,200 characters left out by the harness …]\nend"),
        (Status.FAILED, None, "The command timed out after 30 seconds."),
    ]
    assert len({call.call_id for call in of_kind(session, Kind.TOOL_CALL)}) == 3


@pytest.mark.parametrize(
    "closing",
    [
        bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", "All done.", returncode=-1, exception_info="not executed"),
        step("finish", {"message": "All done."}),
        step("mark_task_complete", {}, "Are you sure?", "All done."),
    ],
)
def test_a_run_that_closes_through_a_tool_ends_on_its_message_and_not_on_a_failure(read, closing):
    [session] = read(run(user("Fix it"), closing))
    _, call, result, reply = session.entries
    assert (call.action, result.is_error, reply.kind, reply.text) == (Action.OTHER, False, Kind.REPLY, "All done.")


@pytest.mark.parametrize(
    ("content", "extra", "status"),
    [
        ("3 passed", {}, Status.UNKNOWN),
        ("3 passed", {"tool_result_is_error": False}, Status.PASSED),
        ("no", {"tool_result_is_error": True}, Status.FAILED),
        ("boom\n[exit_code] 2", {}, Status.FAILED),
        ("serving\n[Command finished with exit code -1]", {}, Status.STARTED),
    ],
)
def test_a_status_rests_on_what_the_source_harness_left(read, content, extra, status):
    [session] = read(run(step("Bash", {"command": "x"}, content, extra=extra)))
    assert session.entries[-1].status is status


def test_only_an_edit_that_is_seen_to_succeed_counts(read):
    [session] = read(
        run(
            step("str_replace_editor", {"command": "create", "path": "/a"}, "File created successfully at: /a"),
            step("str_replace_editor", {"command": "str_replace", "path": "/b"}, "ERROR:\nNo replacement"),
            step("str_replace_editor", {"command": "view", "path": "/c"}, "The file /c has been edited"),
        )
    )
    assert own_figures(session)["files_edited"] == ["/a"]
    assert of_kind(session, Kind.TOOL_CALL)[2].paths == ("/c",)


def test_one_terminal_screen_answers_all_of_a_steps_commands(read):
    calls = [{"function_name": "bash_command", "arguments": {"keystrokes": keys}} for keys in ("ls\n", "pwd\n")]
    [session] = read(run({"source": "agent", "tool_calls": calls, "observation": {"results": [{"content": "/app"}]}}))
    assert outcomes(session) == [(Status.UNKNOWN, None, ""), (Status.UNKNOWN, None, "/app")]


def test_the_prompt_is_the_task_without_the_harnesss_instructions(read):
    [session] = read(run(user("Rules.\nTask Description:\nWater the fern.\n\nCurrent terminal state:\n$")))
    assert [(entry.kind, entry.text[:15]) for entry in session.entries][1:] == [(Kind.PROMPT, "Water the fern.")]


@pytest.mark.parametrize("session_id", ["run", None])
def test_two_runs_and_their_subagents_never_share_an_identity_but_a_copy_keeps_its_own(read, session_id):
    children = [run(user("Look"), trajectory_id="child")] * 2
    first, second = (
        run(user("Fix it"), bash(command), session_id=session_id, subagent_trajectories=children) for command in "ab"
    )
    assert len(identities(read(first)) | identities(read(second))) == 6
    assert identities(read(first)) == identities(read(first, "elsewhere/copy.json"))


@pytest.mark.parametrize("code", ["0", 0.0])
def test_a_return_code_is_a_number_however_it_was_written(read, code):
    [session] = read(run(bash("ls", returncode=code, output="a.py")))
    [(status, exit_code, _)] = outcomes(session)
    assert (status, repr(exit_code)) == (Status.PASSED, "0")


def test_a_run_keeps_its_identity_and_events_as_it_grows(read):
    steps = [user("Fix it"), bash("ls", returncode=0), bash("pwd", returncode=0)]
    [early], [late] = read(run(*steps[:2])), read(run(*steps))
    assert (early.info, early.entries) == (late.info, late.entries[:3])


def test_a_summarization_file_is_a_subagent_of_the_run_beside_it(read):
    [parent] = read(run(user("Fix it")))
    copied = bash("ls", returncode=0) | {"is_copied_context": True, "metrics": {"prompt_tokens": 9}}
    [child] = read(run(copied, user("Sum up"), session_id="sum"), "trajectory.summarization-1-summary.json")
    assert (child.info.subagent, child.info.parent_native_id, child.info.scope) == (True, "run", parent.info.scope)
    assert (own_figures(child)["tool_calls"], child.usage, notices(child)) == (0, {}, [Notice.TASK])


def test_totals_stand_in_only_where_no_step_has_tokens(read):
    totals = {"total_prompt_tokens": 900, "total_completion_tokens": 50, "total_cached_tokens": 800}
    metrics = {"prompt_tokens": 10, "cached_tokens": 3, "extra": {"cache_write_tokens": 2}}
    [with_totals] = read(run(bash("ls"), final_metrics=totals))
    [with_steps] = read(run(bash("ls") | {"metrics": metrics}, final_metrics=totals))
    assert [(u.provider, u.model, u.input) for u in with_totals.usage.values()] == [("acme", "big-1", 100)]
    assert own_figures(with_steps)["tokens"] == {"input": 5, "output": 0, "cache_read": 3, "cache_write": 2}


def test_fields_of_the_wrong_type_never_raise(tmp_path):
    delegating = step("go", {}, "ok", subagent_trajectory_ref=[{"trajectory_id": "child"}])
    document = run(
        user([{"type": "text", "text": "Fix it"}]) | {"timestamp": "2026-01-05T10:00:00Z", "step_id": 1},
        bash("ls", returncode=0) | {"metrics": {"prompt_tokens": 1, "extra": {}}},
        delegating,
        step("finish", {"message": "Done"}),
        subagent_trajectories=[run(user("Look"), trajectory_id="child", final_metrics={"total_prompt_tokens": 1})],
    )
    assert_survives("atif", (write_document(tmp_path / "t.json", mutant) for mutant in mutations(document)))


@needs_corpus
def test_every_command_of_the_benchmark_runs_has_a_known_outcome():
    sessions = [session for path in (CORPUS / "outcomes").glob("*.json") for session in read_sessions(path)]
    assert len(identities(sessions)) == 28
    for session in sessions:
        assert len(outcomes(session)) == len(of_kind(session, Kind.TOOL_CALL))
        assert {status for status, _, _ in outcomes(session)} <= {Status.PASSED, Status.FAILED}
        assert not any('"returncode"' in text for _, _, text in outcomes(session))


@needs_corpus
@pytest.mark.parametrize("expected", expected_sessions("atif"), ids=lambda expected: expected["native_id"])
def test_figures_match_the_corpus(expected):
    assert_matches_corpus(expected)
