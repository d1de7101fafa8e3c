"""Mistakes that other readers of these transcripts have made in public. Those across files need the ledger."""

from datetime import timedelta

import pytest
import zstandard

from backbrief.harnesses import codex
from backbrief.schemas.event import Action, Kind, Notice, Status
from tests.support.claude_code import Transcript
from tests.support.codex import USAGE, Rollout
from tests.support.reading import read_sessions

NOTIFICATION = (
    "<task-notification><task-id>b1</task-id><status>failed</status>"
    '<summary>Background command "make" failed with exit code 3</summary></task-notification>'
)


@pytest.fixture
def load(tmp_path):
    return lambda transcript: read_sessions(transcript.write(tmp_path))[0]


def prompts(session):
    return [entry.text for entry in session.entries if entry.kind is Kind.PROMPT and not entry.inherited]


def spent(session, bucket="output"):
    return sum(getattr(call, bucket) for call in session.usage.values())


def queued(transcript, text, mode):
    return transcript.record("attachment", attachment={"type": "queued_command", "prompt": text, "commandMode": mode})


def test_01_a_streamed_response_spends_its_largest_output(load):
    transcript = Transcript()
    for output in (2, 90, 5):
        transcript.reply(f"Part {output}", message_id="msg_1", usage={"output_tokens": output}, requestId="req_1")
    session = load(transcript)
    assert (spent(session), len(session.entries)) == (90, 3)


def test_02_a_response_with_no_request_id_is_counted_once(load):
    assert spent(load(Transcript().reply("A", message_id="msg_1").reply("B", message_id="msg_1")), "input") == 100


def test_04_advisor_tokens_are_added_under_their_own_model(load):
    steps = [{"type": "message", "output_tokens": 20}, {"type": "advisor_message", "model": "wise", "output_tokens": 7}]
    usage = load(Transcript(model="quick").reply("Done.", usage={"iterations": steps})).usage
    assert {call.model: call.output for call in usage.values()} == {"quick": 20, "wise": 7}


def test_05_text_typed_during_a_turn_is_a_prompt(load):
    transcript = Transcript().prompt("Go").raw({"type": "queue-operation", "content": "And test"})
    assert prompts(load(queued(transcript, "And test", "prompt"))) == ["Go", "And test"]


def test_06_a_task_notification_is_no_prompt(load):
    transcript = Transcript().prompt("Go").prompt(NOTIFICATION).prompt("Done", origin={"kind": "task-notification"})
    assert prompts(load(queued(transcript, "Done", "task-notification"))) == ["Go"]


@pytest.mark.parametrize("forms", [["attachment"], ["user"], ["attachment", "user"]], ids=" and ".join)
def test_07_a_background_task_is_settled_once_by_either_form_of_notice(load, forms):
    transcript = Transcript().background("make", "b1")
    for form in forms:
        transcript.prompt(NOTIFICATION) if form == "user" else queued(transcript, NOTIFICATION, "task-notification")
    results = [(e.call_id, e.status, e.exit_code) for e in load(transcript).entries if e.status]
    assert results == [(transcript.last_call_id, Status.STARTED, None), (transcript.last_call_id, Status.FAILED, 3)]


def test_09_a_forks_replayed_history_is_not_its_own(load):
    parent = Rollout(paginated=False).prompt("Theirs").reply("1", {"output_tokens": 900})
    session = load(parent.fork().prompt("Mine").reply("2"))
    assert (prompts(session), spent(session)) == (["Mine"], 20)
    assert [(entry.inherited, entry.origin) for entry in session.entries[:2]] == [(True, None)] * 2


def test_10_the_replay_ends_by_turn_id_within_one_second_and_reasoning_is_inside_output(load):
    parent = Rollout(paginated=False, step=timedelta(milliseconds=1)).prompt("Theirs").reply("1")
    session = load(parent.fork().prompt("Mine").reply("2", {"output_tokens": 30, "reasoning_output_tokens": 25}))
    assert (prompts(session), spent(session)) == (["Mine"], 30)


def test_10_a_subagents_replay_ends_by_ordinal(load):
    parent = Rollout().prompt("Theirs").shell("false", exit_code=1).reply("1").interrupt()
    child = parent.fork(subagent_history_start_ordinal=len(parent.records) + 1, thread_source="subagent").reply("2")
    session = load(child)
    assert ([entry.text for entry in session.entries if not entry.inherited], spent(session)) == (["2"], 20)


@pytest.mark.parametrize("counter_starts_at", [0, 50_000])
def test_11_a_fork_spends_the_sum_of_its_responses_wherever_its_counter_starts(load, counter_starts_at):
    fork = Rollout(paginated=False, header={"forked_from_id": "parent", "history_base": {"thread_id": "parent"}})
    fork.total["output_tokens"] = counter_starts_at
    fork.prompt("Mine").reply("1").reply("2")
    fork.event("token_count", info={"total_token_usage": dict(fork.total), "last_token_usage": USAGE})
    assert spent(load(fork)) == 40


def test_12_cache_reads_and_writes_are_taken_out_of_input(load):
    session = load(Rollout().prompt("Go").reply("Done.", {"cache_write_input_tokens": 60}))
    assert [spent(session, bucket) for bucket in ("input", "cache_read", "cache_write")] == [40, 1000, 60]


def test_13_compaction_that_only_a_usage_record_shows_is_counted(load):
    rollout = Rollout().prompt("Go").reply("1")
    rollout.line("token_usage_record", {"response_id": "compaction", "usage": {"output_tokens": 300}})
    assert spent(load(rollout.line("compacted", {"message": ""}).prompt("More").reply("2"))) == 340


def test_14_a_paginated_files_prompts_are_its_items(load):
    assert prompts(load(Rollout().item("UserMessage", content=[{"type": "text", "text": "Go"}]))) == ["Go"]


def test_15_an_instruction_file_is_no_prompt(load):
    session = load(Rollout(paginated=False).message("user", "# AGENTS.md instructions for /w").prompt("Go"))
    assert (prompts(session), session.entries[0].notice) == (["Go"], Notice.CONTEXT)


def test_16_a_thread_is_known_by_its_first_headers_own_id(load):
    parent = Rollout().prompt("Go")
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent.session_id}}}
    child = parent.fork(session_id=parent.session_id, source=source).prompt("Look around")
    session = load(child)
    assert session.info.native_id == child.session_id != parent.session_id
    assert (session.info.parent_native_id, session.entries[-1].notice) == (parent.session_id, Notice.TASK)


def test_17_a_compressed_rollout_is_read_unless_it_has_a_plain_twin(tmp_path):
    plain = Rollout().prompt("Go").edit("a.py").reply("Done.").write(tmp_path)
    packed = plain.with_suffix(".jsonl.zst")
    packed.write_bytes(zstandard.compress(plain.read_bytes()))
    assert read_sessions(packed) == read_sessions(plain)
    assert codex.HARNESS.is_side_file(packed)
    plain.unlink()
    assert not codex.HARNESS.is_side_file(packed)


def test_18_commands_and_edits_inside_a_script_are_evidence(load):
    rollout = Rollout().custom_call("exec", "await run()").ran("pytest", "1 failed", exit_code=1)
    rollout.item("FileChange", id="exec-2", status="completed", changes={"/w/a.py": {"type": "update"}})
    rollout.event("patch_apply_end", call_id="exec-3", success=True, changes={"/w/b.py": {"type": "add"}})
    script, *inner, end = load(rollout.output("Script completed\nOutput:\n")).entries
    assert (script.action, script.derived, end.status, end.derived) == (Action.SCRIPT, False, Status.PASSED, False)
    assert all(entry.derived for entry in inner)
    assert (inner[0].text, inner[1].text, inner[1].status) == ("pytest", "1 failed", Status.FAILED)
    assert [edit.path for entry in inner if entry.status for edit in entry.edits] == ["/w/a.py", "/w/b.py"]
