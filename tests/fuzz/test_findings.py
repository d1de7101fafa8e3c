"""What the fuzzers found, each in its smallest form."""

import inspect
import json
import sys
from contextlib import suppress

import pytest

from backbrief.harnesses.registry import all_harnesses
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import Cursor, Kind
from tests.core.test_redact import noise
from tests.fuzz import specimens
from tests.support.archive import column, import_files
from tests.support.check_context import REDACTOR
from tests.support.reading import read_in_pieces, read_sessions, write_lines

AT = "2026-03-02T09:00:00Z"


def texts(path, kind):
    return [entry.text for session in read_sessions(path) for entry in session.entries if entry.kind is kind]


def written(tmp_path, name, content):
    return specimens.write({"main": name, "files": {name: content}}, tmp_path / "case")


def lists_near_the_limit():
    room = sys.getrecursionlimit() - len(inspect.stack(0))
    return [specimens.verbatim("[" * depth + "]" * depth) for depth in range(room - 30, room)]


@pytest.mark.parametrize("before", [r"\u0022", r"\u00E9", r"\x22", "%3d", "\x1b[K", r"\u001b[K"], ids=ascii)
def test_a_token_goes_after_an_escape_that_ends_in_a_letter_or_a_digit(before):
    assert REDACTOR.redact(before + "gh" + "p_" + noise(36)) == before + "[REDACTED:github_token]"


def test_arguments_nested_just_under_the_limit_do_not_cost_the_file(tmp_path):
    for nested in lists_near_the_limit():
        call = {"type": "tool.call", "toolCallId": "a", "name": "Probe", "args": {"extra": nested}}
        records = [
            {"type": "context.append_loop_event", "event": call},
            {"type": "turn.prompt", "input": "Go on"},
            {"type": "metadata", "protocol_version": "1.4"},
        ]
        assert texts(written(tmp_path, "wire.jsonl", records), Kind.PROMPT) == ["Go on"]


def test_a_trajectory_nested_just_under_the_limit_is_read_or_refused(tmp_path):
    [seed, *_] = specimens.invented("atif")
    [document] = json.loads(seed)["files"].values()
    harness, read = all_harnesses()["atif"], 0
    for nested in lists_near_the_limit():
        document["steps"][0]["reasoning_content"] = nested
        document["session_id"] = None
        with suppress(UnreadableSourceError):
            read += bool(list(harness.read(written(tmp_path, "run.json", document), Cursor())))
    assert read


def test_a_folder_and_ids_of_four_byte_characters_fit_the_indexes(archive, tmp_path):
    wide = noise(1_000, "".join(map(chr, range(0x20000, 0x2A000))))
    message = {"id": wide, "content": [{"type": "text", "text": "Done"}], "usage": {"output_tokens": 1}}
    record = {"type": "assistant", "uuid": wide, "sessionId": wide, "cwd": f"/{wide}", "message": message}
    [report] = import_files(write_lines(tmp_path / "wide.jsonl", [record]))
    assert report.error is None
    assert column("SELECT text FROM archive_messages") == ["Done"]


def test_an_opencode_id_with_a_lone_surrogate_is_looked_up_in_the_database_beside_it(tmp_path):
    both = next(seed for seed in specimens.invented("opencode") if "opencode.db" in seed and "storage/session" in seed)
    specimen = json.loads(both)
    specimen["main"] = next(name for name in specimen["files"] if name.startswith("storage/session"))
    specimen["files"][specimen["main"]]["id"] = "ses_1\udfff"
    [session] = read_sessions(specimens.write(specimen, tmp_path))
    assert session.info.native_id == "ses_1\ufffd"


def test_a_record_with_no_message_does_not_split_a_kimi_reply(tmp_path):
    begin = {"message": {"type": "TurnBegin", "payload": {"user_input": "Fix it"}}}
    on, it = ({"message": {"type": "ContentPart", "payload": {"type": "text", "text": t}}} for t in ("On ", "it"))
    assert texts(write_lines(tmp_path / "wire.jsonl", [begin, on, {}, it]), Kind.REPLY) == ["On it"]


def test_a_zen_trace_that_lost_its_first_line_reads_alike_whole_and_in_pieces(tmp_path):
    reply = {"type": "message", "at": AT, "message": {"role": "assistant", "content": "Hi", "usage": {"output": 2}}}
    resumed = {"type": "meta", "at": AT, "id": "z1", "workdir": "/srv/kiln", "model": "router/m1"}
    path = write_lines(tmp_path / "z1.jsonl", [reply, resumed, reply])
    for [session] in (read_sessions(path), read_in_pieces(path)):
        assert [call.model for call in session.usage.values()] == [None, "m1"]


def test_the_card_of_a_broken_json_document_names_the_place_of_the_fault(run, tmp_path):
    (path := tmp_path / "thread.json").write_text('{"id": "T-1",\n "messages": [],}')
    code, _, message = run("card", path)
    assert code == 1
    assert "is not valid JSON" in message
    assert "line 2" in message


def test_a_password_goes_after_one_whose_quote_was_never_closed_inside_a_json_string():
    text = json.dumps('{"password": "cut-off-he\npassword = "hunter2"\n')
    once = REDACTOR.redact(text)
    assert "hunter2" not in once
    assert REDACTOR.redact(once) == once
