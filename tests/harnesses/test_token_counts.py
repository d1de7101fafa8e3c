"""Tokens that a transcript reports twice, in part, or on special terms."""

import sqlite3
from contextlib import closing

import pytest

from backbrief.schemas.event import Kind
from tests.support.claude_code import Transcript
from tests.support.codex import Rollout
from tests.support.reading import read_in_pieces, read_sessions, write_lines

LS = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "ls"}}


def text(words):
    return {"type": "text", "text": words}


def calls_of(path):
    [whole], [pieces] = read_sessions(path), read_in_pieces(path)
    assert pieces.usage == whole.usage
    return list(whole.usage.values())


def test_claude_code_gives_the_terms_on_which_a_call_was_billed(tmp_path):
    terms = {"speed": "fast", "inference_geo": "us", "cache_creation": {"ephemeral_1h_input_tokens": 7}}
    usual = {"speed": "standard", "service_tier": "standard", "inference_geo": "not_available"}
    transcript = Transcript().prompt("Go").reply("One.", usage=terms).reply("Two.", usage=usual)

    found = [(call.tier, call.region, call.cache_write_1h) for call in calls_of(transcript.write(tmp_path))]

    assert found == [("fast", "us", 7), (None, None, 0)]


def test_pi_gives_the_cache_writes_that_last_an_hour(tmp_path):
    message = {"role": "assistant", "provider": "anthropic", "usage": {"cacheWrite": 30, "cacheWrite1h": 20}}
    path = write_lines(tmp_path / "s1.jsonl", [{"type": "message", "id": "m1", "parentId": None, "message": message}])

    assert [(call.cache_write, call.cache_write_1h) for call in calls_of(path)] == [(30, 20)]


@pytest.mark.parametrize(
    ("records", "is_partial"),
    [
        ([(text("Done."), 4)], False),
        ([(text("Word " * 100), 4)], True),
        ([(text("Word " * 100), 4), (text("Done."), 4)], True),
        ([(LS, 25)], True),
        ([(text("Word " * 100), 4), (LS, 180)], False),
    ],
)
def test_an_opening_count_is_partial(records, is_partial, tmp_path):
    transcript = Transcript().prompt("Go")
    for block, output in records:
        transcript.response([block], {"output_tokens": output}, "msg_01AbCdEfGhJkLmNpQrStUvWx")

    assert [call.partial for call in calls_of(transcript.write(tmp_path))] == [is_partial]


@pytest.mark.parametrize("message_id", ["relay", "msg_" + "0" * 24, "msg_01AbCdEfGhJkLmNpQrStUvWx"])
def test_responses_under_one_id_each_count_and_the_records_of_one_count_once(message_id, tmp_path):
    transcript = Transcript().prompt("Go")
    transcript.last_call_id = "t1"
    for size in (100, 200, 300):
        for output in (50, size):
            transcript.response([LS], {"input_tokens": size, "output_tokens": output}, message_id).result("a.py")
    path = transcript.write(tmp_path)

    assert [call.output for call in calls_of(path)] == [100, 200, 300]
    assert len({entry.response_id for entry in read_sessions(path)[0].entries if entry.kind is Kind.TOOL_CALL}) == 3


def test_a_gateways_estimate_of_the_input_is_not_a_call_of_its_own(tmp_path):
    transcript, message_id = Transcript().prompt("Go"), "gen-1790000000-AbCdEfGhJkLmNpQrStUv"
    transcript.last_call_id = "t1"
    transcript.response([LS], {"input_tokens": 90, "output_tokens": 0}, message_id).result("a.py")
    transcript.response([LS], {"input_tokens": 104, "output_tokens": 80}, message_id)

    assert [(call.input, call.output) for call in calls_of(transcript.write(tmp_path))] == [(104, 80)]


def test_a_codex_call_has_the_tier_that_was_set_last(tmp_path):
    rollout = Rollout().prompt("Go").reply("One.")
    for tier in ("priority", "default", "flex", None):
        rollout.event("thread_settings_applied", thread_settings={"service_tier": tier}).prompt("On").reply("More.")

    assert [call.tier for call in calls_of(rollout.write(tmp_path))] == [None, "priority", None, "flex", None]


def test_what_codex_imported_is_not_its_own_work_but_what_follows_is(tmp_path):
    rollout = Rollout()
    for turn in (1, 2):
        rollout.event("task_started", turn_id=f"external-import-turn-{turn}")
        rollout.event("user_message", message="Prune the pears").event("agent_message", message="All tests pass.")
    path = rollout.spend().prompt("Now the plums").reply("Pruned.").write(tmp_path)

    [session] = read_sessions(path)

    assert [entry.text for entry in session.entries if not entry.inherited] == ["Now the plums", "Pruned."]
    assert len(calls_of(path)) == 1


def copilot_log(folder, *outputs, shutdown=None):
    said = [("assistant.message", {"model": "gpt-5.4", "content": "Yes.", "outputTokens": n}) for n in outputs]
    totals = shutdown and dict(zip(("inputTokens", "outputTokens"), shutdown, strict=True))
    closing_records = [("session.shutdown", {"modelMetrics": {"gpt-5.4": {"usage": totals}}})] if totals else []
    records = [("session.start", {"sessionId": "s1"}), *said, *closing_records]
    lines = [{"type": kind, "data": data, "id": f"r{n}"} for n, (kind, data) in enumerate(records)]
    return write_lines(folder / "session-state" / "s1" / "events.jsonl", lines)


def copilot_store(folder, *requests):
    with closing(sqlite3.connect(folder / "session-store.db")) as database, database:
        columns = "session_id, initiator, input_tokens, output_tokens, cache_read_tokens, model DEFAULT 'gpt-5.4'"
        database.execute(f"CREATE TABLE assistant_usage_events ({columns})")
        database.executemany("INSERT INTO assistant_usage_events VALUES (?, ?, ?, ?, ?, 'gpt-5.4')", requests)


def totals(path):
    return [(call.input, call.output, call.partial) for call in calls_of(path)]


@pytest.mark.parametrize("shutdown", [(800, 20), None])
def test_copilots_database_makes_up_for_a_short_or_missing_shutdown(shutdown, tmp_path):
    others = [("s2", "user", 7, 7, 0), ("s1", "compaction", 7, 7, 0)]
    copilot_store(tmp_path, ("s1", "user", 5000, 30, 0), ("s1", "agent", 800, 20, 300), *others)

    assert totals(copilot_log(tmp_path, 30, 20, shutdown=shutdown)) == [(5500, 50, False)]


def test_copilots_shutdown_stands_where_the_database_has_less_or_is_unreadable(tmp_path):
    path = copilot_log(tmp_path, 30, 20, shutdown=(5800, 50))
    copilot_store(tmp_path, ("s1", "agent", 800, 20, 0))
    assert totals(path) == [(5800, 50, False)]

    (tmp_path / "session-store.db").write_text("Not a database")
    assert totals(path) == [(5800, 50, False)]


def test_copilots_messages_make_up_the_output_and_the_rest_is_a_floor(tmp_path):
    assert totals(copilot_log(tmp_path, 30, 20, shutdown=(800, 20))) == [(800, 50, True)]
