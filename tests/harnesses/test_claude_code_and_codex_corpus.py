"""Both readers against the public samples, and against damaged copies of invented transcripts."""

import copy
import json
import random
import shutil
from dataclasses import asdict
from functools import cache

import pytest

from backbrief.harnesses.incremental import read_batches
from backbrief.harnesses.registry import all_harnesses, recognise
from backbrief.schemas.event import Cursor, Kind, Status
from tests.support.claude_code import Transcript
from tests.support.codex import Rollout
from tests.support.corpus import CORPUS, expected_sessions, needs_corpus
from tests.support.reading import read_in_pieces, read_sessions, write_lines

HARNESSES = ("claude-code", "codex")
EXPECTED = expected_sessions(*HARNESSES)
ODD_VALUES = (None, True, -1, 1e400, 10**30, "", "\0\ud800", [], [None, [], {"type": []}], {}, {"type": {}, "text": 1})

each_sample = pytest.mark.parametrize("expected", EXPECTED, ids=lambda record: record["native_id"][-12:])


@cache
def sample(file):
    (session,) = read_sessions(CORPUS / file)
    return session


@cache
def owners():
    """Each origin's session: the first opened of those that hold it."""
    sessions = sorted(
        (sample(record["file"]) for record in EXPECTED), key=lambda s: (s.info.subagent, s.info.opened_at)
    )
    return {item.origin: s for s in reversed(sessions) for item in (*s.entries, *s.usage.values()) if item.origin}


def figures(session):
    def own(items):
        return [item for item in items if owners().get(item.origin, session) is session]

    events = [entry for entry in own(session.entries) if not entry.inherited]
    intended = {event.call_id: event.edits for event in events if event.kind is Kind.TOOL_CALL}
    passed = [event for event in events if event.status is Status.PASSED]
    usage, buckets = own(session.usage.values()), ("input", "output", "cache_read", "cache_write")
    tokens = {bucket: sum(getattr(call, bucket) for call in usage) for bucket in buckets}
    return {
        "native_id": session.info.native_id,
        "subagent": session.info.subagent,
        "prompts": sum(event.kind is Kind.PROMPT for event in events),
        "tool_calls": sum(event.kind is Kind.TOOL_CALL and not event.derived for event in events),
        "failed_tool_results": sum(event.is_error and not event.derived for event in events),
        "files_edited": sorted({edit.path for end in passed for edit in end.edits or intended.get(end.call_id, ())}),
        "tokens": tokens if session.info.reports_usage else None,
    }


@needs_corpus
@each_sample
def test_a_sample_gives_the_expected_figures(expected):
    session = sample(expected["file"])
    found = figures(session)
    assert found == {name: expected[name] for name in found}
    assert (session.harness, session.passed_over) == (expected["harness"], {})


@needs_corpus
@each_sample
def test_a_sample_read_in_pieces_is_the_sample_read_whole(expected, tmp_path):
    path = shutil.copy(CORPUS / expected["file"], tmp_path / expected["file"].rpartition("/")[2])
    (whole,), (pieces,) = read_sessions(path), read_in_pieces(path, pieces=23)
    assert (pieces.entries, pieces.usage) == (whole.entries, whole.usage)


@needs_corpus
def test_no_other_file_among_the_samples_gives_a_session_of_theirs():
    transcripts = {CORPUS / record["file"] for record in EXPECTED}
    for path in sorted(set(CORPUS.rglob("*")) - transcripts):
        harness = recognise(path) if path.is_file() else None
        if harness and harness.name in HARNESSES:
            assert path.is_relative_to(CORPUS / harness.name)
            assert read_sessions(path) == []


def invented(harness):
    if harness == "codex":
        rollout = Rollout().prompt("PRIVATE").edit("PRIVATE.py").shell("PRIVATE", "PRIVATE", 1)
        rollout.call("exec_command", cmd="PRIVATE").process_output("Process running with session ID 7")
        rollout.call("write_stdin", session_id=7).process_output("Process exited with code 0")
        rollout.custom_call("exec", 'tools.exec_command({cmd: "PRIVATE"})').ran("PRIVATE").output("Script failed")
        rollout.item("FileChange", id="exec-1", status="completed", changes={"/PRIVATE": {"move_path": "/b"}})
        return rollout.reply("PRIVATE").event("thread_rolled_back", num_turns=1).api_error().fork().prompt("More")
    transcript = Transcript().title("PRIVATE").prompt("PRIVATE").create("PRIVATE.py").shell("PRIVATE", "PRIVATE", 1)
    transcript.background("PRIVATE", "b1").call("TaskOutput", task_id="b1")
    transcript.result("PRIVATE", details={"task": {"status": "completed", "exitCode": 0}})
    transcript.record("attachment", attachment={"type": "queued_command", "commandMode": "prompt", "prompt": "PRIVATE"})
    return transcript.raw({"type": "pr-link", "prUrl": "PRIVATE"}).api_error().reply("PRIVATE").call("Bash")


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("name", HARNESSES)
def test_fields_of_the_wrong_type_never_raise(name, tmp_path):
    chance, records, harness = random.Random(7), invented(name).records, all_harnesses()[name]
    for _ in range(400):
        damaged = copy.deepcopy(records)
        for holder, key in chance.sample(list(places(damaged)), 15):
            holder[key] = chance.choice(ODD_VALUES)
        path, cursor = write_lines(tmp_path / "damaged.jsonl", damaged), Cursor()
        recognise(path)
        assert any(batch.events for batch in read_batches(path, harness, cursor, str))
        assert b"\\u0000" not in json.dumps(cursor.state, ensure_ascii=False, allow_nan=False).encode()


@pytest.mark.parametrize("name", HARNESSES)
def test_the_cursor_never_holds_transcript_text(name, tmp_path):
    records = invented(name).records
    for length in range(1, len(records) + 1):
        cursor = Cursor()
        list(read_batches(write_lines(tmp_path / "s.jsonl", records[:length]), all_harnesses()[name], cursor, str))
        assert "PRIVATE" not in json.dumps(asdict(cursor))
        # Project rules need the folder in which the session began, and nothing else of it.
        assert set(cursor.folders.values()) <= {"/home/dev/orchard"}
        assert "orchard" not in json.dumps(asdict(cursor) | {"folders": None})


@pytest.mark.parametrize("name", HARNESSES)
def test_a_transcript_read_line_by_line_is_the_transcript_read_whole(name, tmp_path):
    path = invented(name).write(tmp_path)
    (whole,), (pieces,) = read_sessions(path), read_in_pieces(path, pieces=200)
    assert (pieces.entries, pieces.usage) == (whole.entries, whole.usage)


@pytest.mark.parametrize("builder", [Transcript, Rollout])
def test_the_cursor_stays_small_however_long_the_session(builder, tmp_path):
    transcript = builder()
    for _ in range(1000):
        transcript.prompt("Again").call("Bash", command="true")
    path, cursor = transcript.write(tmp_path), Cursor()
    list(read_batches(path, recognise(path), cursor, str))
    assert len(json.dumps(asdict(cursor))) < 40_000


@pytest.mark.parametrize("builder", [Transcript, Rollout])
def test_a_renamed_copy_with_a_bom_crlf_and_blank_lines_is_the_same_session(builder, tmp_path):
    path = builder().prompt("Fix it\u2028now").edit("a.py").reply("Done.").write(tmp_path)
    saved = tmp_path / "séance copy.txt"
    saved.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert read_sessions(saved) == read_sessions(path)
