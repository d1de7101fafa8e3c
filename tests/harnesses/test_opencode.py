import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from backbrief.harnesses.incremental import read_batches
from backbrief.harnesses.registry import all_harnesses
from backbrief.harnesses.sqlite import LockedDatabaseError
from backbrief.schemas.event import Cursor, FileEdit, Kind, Notice, Operation, Standing
from tests.support.corpus import CORPUS, expected_sessions, needs_corpus
from tests.support.reader_checks import (
    assert_matches_corpus,
    assert_survives,
    interjected,
    mutations,
    notices,
    of_kind,
    own_figures,
    write_document,
)
from tests.support.reading import read_sessions

BEGUN = 1790000000000
HARNESS = all_harnesses()["opencode"]
SCHEMA = """
CREATE TABLE IF NOT EXISTS session (id TEXT PRIMARY KEY, directory, version, time_created, time_updated);
CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS part (id, message_id, session_id, time_updated, data);
"""
SCHEMA_2 = """
CREATE TABLE session_v2 (id, directory, time_created, time_updated);
CREATE TABLE session_message (id, session_id, type, seq, time_updated, data);
CREATE TABLE session_part (message_id, session_id, ordinal, time_updated, data);
"""


def message(number, role, *parts, **info):
    return {
        "info": {"id": f"msg_{number}", "role": role, "time": {"created": BEGUN + number}} | info,
        "parts": list(parts),
    }


def text(words, **flags):
    return {"type": "text", "text": words, **flags}


def tool(call_id, name, arguments, status="completed", **state):
    return {"type": "tool", "callID": call_id, "tool": name, "state": {"status": status, "input": arguments, **state}}


def export(*messages, **info):
    session = {"id": "ses_1", "directory": "/w", "version": "1.19.6", "time": {"created": BEGUN}}
    return {"info": session | info, "messages": list(messages)}


WORK = export(
    message(1, "user", text("Fix it"), text("A file's content", synthetic=True)),
    message(
        2,
        "assistant",
        tool("a", "bash", {"command": "pytest"}, output="1 failed", metadata={"exit": 1}),
        tool("b", "bash", {"command": "make"}, output="cut"),
        tool("c", "edit", {"filePath": "b.py"}, "error", error="The user rejected permission to use this tool"),
        tool("d", "write", {"filePath": "a.py"}, output="Wrote", metadata={"exists": True}),
        tool("e", "task", {}, output="None", metadata={"sessionId": "ses_2"}),
        tokens={"input": 5, "output": 2, "reasoning": 1, "cache": {"read": 40}},
        providerID="acme",
    ),
    message(3, "assistant", text("So far"), summary=True),
    message(4, "assistant", text("Fixed"), error={"name": "MessageAbortedError", "data": {"message": "Stopped"}}),
)


def write_tree(folder, document):
    session = document["info"]
    for held in document["messages"]:
        write_document(folder / "storage/message" / session["id"] / f"{held['info']['id']}.json", held["info"])
        for number, part in enumerate(held["parts"]):
            write_document(folder / "storage/part" / held["info"]["id"] / f"prt_{number}.json", part)
    return write_document(folder / "storage/session/shop" / f"{session['id']}.json", session)


def execute(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def write_database(folder, document, session_id="ses_1"):
    execute(path := folder / "opencode.db", SCHEMA)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO session VALUES (?, '/w', '1.19.6', ?, 1)", [session_id, BEGUN])
        for held in document["messages"]:
            row = [held["info"]["id"] + session_id.removeprefix("ses_1"), session_id]
            database.execute("INSERT INTO message VALUES (?, ?, 1, 1, ?)", [*row, json.dumps(held["info"])])
            for number, part in enumerate(held["parts"]):
                database.execute("INSERT INTO part VALUES (?, ?, ?, 1, ?)", [number, *row, json.dumps(part)])
    return path


@pytest.fixture
def read(tmp_path):
    return lambda document: read_sessions(write_document(tmp_path / "export.json", document))[0]


def test_a_completed_call_is_judged_by_its_exit(read):
    session = read(WORK)
    results = of_kind(session, Kind.TOOL_RESULT)
    assert [result.status for result in results] == ["failed", "unknown", "refused", "passed", "passed"]
    assert (results[3].edits, results[4].subagent) == ((FileEdit("a.py", Operation.MODIFY),), "ses_2")
    assert [call.call_id for call in of_kind(session, Kind.TOOL_CALL)] == [result.call_id for result in results]
    assert notices(session) == [Notice.CONTEXT, Notice.COMPACTION, Notice.INTERRUPTED]


@pytest.mark.parametrize("write", [write_tree, write_database])
def test_each_way_of_storing_a_session_gives_the_same_events(read, tmp_path, write):
    [stored], exported = read_sessions(write(tmp_path, WORK)), read(WORK)
    assert (stored.entries, stored.usage) == (exported.entries, exported.usage)


def test_a_session_is_taken_from_its_newest_generation(tmp_path):
    old_file = write_tree(tmp_path, export(*WORK["messages"][:1]))
    database = write_database(tmp_path, WORK)
    [before] = read_sessions(old_file)
    assert before.entries == read_sessions(database)[0].entries
    execute(
        database,
        f"""{SCHEMA_2}
        INSERT INTO session_v2 VALUES ('ses_1', '/w', {BEGUN}, 1);
        INSERT INTO session_message VALUES ('msg_1', 'ses_1', 'user', 1, 1, '{{"text": "Fix it"}}'),
            ('msg_5', 'ses_1', 'assistant', 5, 1, '{{"content": [{{"type": "text", "text": "Inline"}}]}}'),
            ('msg_6', 'ses_1', 'assistant', 9, 1, '{{"content": [{{"type": "text", "text": "Replaced"}}]}}');
        INSERT INTO session_part VALUES ('msg_6', 'ses_1', 0, 1, '{{"type": "text", "text": "Apart"}}');
        """,
    )
    [after] = read_sessions(database)
    assert [entry.text for entry in after.entries] == ["Fix it", "Inline", "Apart"]
    assert after.entries[0].native_id == before.entries[0].native_id


def test_only_sessions_that_changed_are_read_again(tmp_path):
    write_database(tmp_path, WORK, "ses_2")
    path, cursor = write_database(tmp_path, WORK), Cursor()

    def read_again():
        return [batch.info.native_id for batch in read_batches(path, HARNESS, cursor, str)]

    assert (read_again(), read_again()) == (["ses_1", "ses_2"], [])
    execute(path, "UPDATE part SET time_updated = 2 WHERE session_id = 'ses_2' AND id = 3")
    assert read_again() == ["ses_2"]
    execute(path, "DELETE FROM message WHERE id = 'msg_4'")
    assert read_again() == ["ses_1"]


def test_a_corrupt_row_costs_only_itself(read, tmp_path):
    write_database(tmp_path, WORK, "ses_2")
    execute(path := write_database(tmp_path, WORK), "UPDATE message SET data = '{' WHERE id = 'msg_3'")
    damaged, sound = read_sessions(path)
    assert (damaged.passed_over, sound.passed_over) == ({"corrupt record": 1}, {})
    assert len(damaged.entries) + 1 == len(sound.entries) == len(read(WORK).entries)


def test_a_damaged_page_in_one_session_does_not_stop_the_next(tmp_path):
    write_database(tmp_path, export(message(1, "user", text("LOST" * 5000))))
    data = bytearray((path := write_database(tmp_path, WORK, "ses_2")).read_bytes())
    page = next(start for start in range(0, len(data), 4096) if data[start : start + 4096].count(b"LOST") > 1000)
    data[page : page + 4] = b"\x7f\xff\xff\xff"
    path.write_bytes(data)
    damaged, sound = read_sessions(path)
    assert (damaged.passed_over, own_figures(sound)["tool_calls"]) == ({"damaged session": 1}, 5)


def test_a_call_appears_once_whole_and_its_result_once_final(read):
    stages = [
        read(export(message(1, "assistant", tool("a", "bash", arguments, status)))).entries
        for arguments, status in (({}, "pending"), ({"command": "ls"}, "running"), ({"command": "ls"}, "completed"))
    ]
    assert (stages[0], stages[1], len(stages[2])) == ([], stages[2][:1], 2)


def test_overlapping_calls_keep_the_order_in_which_things_happened(read):
    parts = [tool(name, "read", {}, time={"start": BEGUN + n, "end": BEGUN + 9}) for n, name in enumerate("ab")]
    kinds = [entry.kind for entry in read(export(message(1, "assistant", *parts))).entries]
    assert kinds == [Kind.TOOL_CALL] * 2 + [Kind.TOOL_RESULT] * 2


def test_what_a_fork_copied_is_not_its_own(read):
    figures = own_figures(read(export(*WORK["messages"], message(9, "user", text("On")), time={"created": BEGUN + 5})))
    assert (figures["prompts"], figures["tool_calls"], figures["tokens"]["input"]) == (1, 0, 0)


def test_a_revert_marks_all_from_its_message(read):
    session = read(export(*WORK["messages"], revert={"messageID": "msg_4"}))
    assert [entry.text for entry in session.entries if entry.standing is Standing.REWOUND] == ["Fixed", "Stopped"]


@pytest.mark.parametrize(
    ("version", "total", "output"), [("1.3.15", None, 10), ("1.3.16", None, 14), ("1.2.0", 19, 14), ("1.9.0", 15, 10)]
)
def test_reasoning_is_counted_once(read, version, total, output):
    tokens = {"input": 5, "output": 10, "reasoning": 4, "total": total}
    session = read(export(message(1, "assistant", tokens=tokens), version=version))
    assert own_figures(session)["tokens"]["output"] == output


def test_files_left_by_an_upgrade_do_not_stand_in_for_a_locked_database(tmp_path):
    stale = write_tree(tmp_path, export(message(1, "user", text("Fix it"))))
    with closing(sqlite3.connect(write_database(tmp_path, WORK), isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(LockedDatabaseError):
            read_sessions(stale)


def test_an_id_cannot_lead_out_of_the_storage_folder(tmp_path):
    path = write_tree(tmp_path, WORK)
    write_document(tmp_path / "private" / "a.json", text("Secret"))
    write_document(tmp_path / "storage/message/ses_1/msg_5.json", {"id": "../../private", "role": "user"})
    assert "Secret" not in [entry.text for entry in read_sessions(path)[0].entries]


def test_message_files_are_companions_and_no_transcripts(tmp_path):
    path = write_tree(tmp_path, WORK)
    assert [file for file in tmp_path.rglob("*.json") if not HARNESS.is_side_file(file)] == [path]
    assert {"msg_1.json", "msg_2", "prt_0.json"} <= {file.name for file in HARNESS.companions(path)}


def test_usual_places_follow_the_variables_and_leave_out_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("OPENCODE_DB", str(tmp_path / "mine.db"))
    write_document(tmp_path / "opencode/opencode-beta.db", {})
    names = [place.relative_to(tmp_path).as_posix().removeprefix("opencode/") for place in HARNESS.usual_places()]
    assert names == ["mine.db", "opencode.db", "opencode-beta.db", "storage/session"]


def test_fields_of_the_wrong_type_never_raise(tmp_path):
    assert_survives("opencode", (write_document(tmp_path / "e.json", mutant) for mutant in mutations(WORK)))


@needs_corpus
@pytest.mark.parametrize("expected", expected_sessions("opencode"), ids=lambda expected: expected["native_id"])
def test_figures_match_the_corpus(expected, tmp_path):
    shutil.copytree(CORPUS / "opencode", tmp_path / "opencode")
    assert_matches_corpus(expected, tmp_path)


def test_a_refusals_reason_a_typed_answer_and_a_message_sent_during_a_call_are_interjections(read):
    refusal = "The user rejected permission to use this specific tool call with the following feedback: keep it"
    questions = {"questions": [{"options": [{"label": "Red"}]}]}
    calls = (
        tool("a", "bash", {"command": "rm x"}, "error", error=refusal),
        tool("b", "question", questions, output="Answered", metadata={"answers": [["Red"], ["teal"]]}),
    )
    working = message(2, "assistant", *calls, time={"created": BEGUN + 2, "completed": BEGUN + 5})
    prompts = [message(number, "user", text(words)) for number, words in ((1, "Tidy"), (3, "gently"), (9, "Next"))]
    session = read(export(prompts[0], working, *prompts[1:]))
    assert (interjected(session), own_figures(session)["prompts"]) == (["keep it", "teal", "gently"], 3)
