import json
from datetime import timedelta

import pytest

from backbrief.harnesses.patches import patch_edits
from backbrief.schemas.event import Action, FileEdit, Kind, Notice, Operation, Standing, Status
from tests.support.codex import START, Rollout
from tests.support.reader_checks import interjected, own_figures
from tests.support.reading import read_sessions, write_lines

PATCH = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"


@pytest.fixture
def load(tmp_path):
    return lambda rollout: read_sessions(rollout.write(tmp_path / "sessions"))[0]


def told(session):
    return [(entry.notice or entry.kind, entry.text) for entry in session.entries]


def test_a_session_names_its_repository_mode_provider_and_title(load, tmp_path):
    git = {"branch": "fix", "repository_url": "git@example.com:dev/orchard.git"}
    rollout = Rollout(header={"git": git, "source": "exec", "model_provider": "ollama"}).prompt("Go").reply("Done.")
    write_lines(tmp_path / "session_index.jsonl", [{"id": rollout.session_id, "thread_name": "Prune"}])
    session = load(rollout)
    info = session.info
    assert (info.branch, info.remote, info.mode, info.title) == ("fix", git["repository_url"], "headless", "Prune")
    assert [(call.provider, call.model) for call in session.usage.values()] == [("ollama", "gpt-5-codex")]


def test_the_first_generation_has_no_envelope_and_no_usage(tmp_path):
    def said(role, text):
        return {"type": "message", "role": role, "content": [{"text": text}]}

    records = [
        {"id": "t1", "timestamp": START.isoformat(), "instructions": None},
        {"record_type": "state"},
        said("user", "<environment_context><cwd>/w</cwd></environment_context>"),
        said("user", "Go"),
        said("assistant", "Done."),
    ]
    (session,) = read_sessions(write_lines(tmp_path / "old.jsonl", records))
    assert told(session) == [(Kind.PROMPT, "Go"), (Kind.REPLY, "Done.")]
    assert (session.info.cwd, session.info.opened_at, session.info.reports_usage) == ("/w", START, False)


def test_a_file_with_no_conversation_is_no_session(tmp_path):
    assert read_sessions(Rollout().message("user", "# AGENTS.md instructions").write(tmp_path)) == []


def test_only_an_unknown_record_type_is_passed_over(load):
    session = load(Rollout().prompt("Go").line("world_state", {}).line("hologram", {}))
    assert session.passed_over == {"unknown record type": 1}


@pytest.mark.parametrize("paginated", [True, False])
def test_what_is_written_twice_is_read_once(load, paginated):
    rollout = Rollout(paginated=paginated).prompt("Go").shell("ls", "a.py").reply("Done.").prompt("Go").reply("Done.")
    session = load(rollout)
    assert [entry.text for entry in session.entries] == ["Go", "ls", "a.py", "Done.", "Go", "Done."]
    assert len(session.usage) == 2


def test_a_compactions_summary_is_no_reply(load):
    rollout = Rollout().prompt("Go").reply("Done.").message("assistant", "So far")
    rollout.line("compacted", {"message": "So far", "replacement_history": [{"type": "message", "role": "user"}]})
    assert told(load(rollout))[2:] == [(Notice.COMPACTION, "So far")]


def test_an_editors_preamble_is_not_part_of_the_prompt(load):
    typed = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nGo"
    assert told(load(Rollout().prompt(typed))) == [(Kind.PROMPT, "Go")]


def test_skills_and_the_persons_own_commands_are_noticed(load):
    rollout = Rollout().message("user", "<skill><name>tidy</name></skill>")
    rollout.message("user", "<user_shell_command><command>ls</command><result>Exit code: 0</result>")
    session = load(rollout.shell("cat /s/lint/SKILL.md"))
    assert [entry.skill for entry in session.entries if entry.skill] == ["tidy", "lint"]
    assert told(session)[1] == (Notice.USER_SHELL, "!ls\nExit code: 0")


def test_a_turn_can_end_in_an_interruption_an_error_or_a_limit(load):
    rollout = Rollout().prompt("1").interrupt().prompt("2").api_error()
    rollout.prompt("3").event("error", message="You've hit your usage limit").api_error(info="usage_limit_exceeded")
    notices = [entry.notice for entry in load(rollout).entries if entry.notice]
    assert notices == [Notice.INTERRUPTED, Notice.API_ERROR, Notice.USAGE_LIMIT]


@pytest.mark.parametrize(
    ("output", "status", "exit_code", "text"),
    [
        (json.dumps({"output": "boom", "metadata": {"exit_code": 2}}), Status.FAILED, 2, "boom"),
        ("Exit code: 0\nWall time: 1\nOutput:\nExit code: 1", Status.PASSED, 0, "Exit code: 1"),
        (
            "Command: echo '\nExit code: 0\n'\nChunk ID: 1\nProcess exited with code 3\nOutput:\nx",
            Status.FAILED,
            3,
            "x",
        ),
        ("exec command rejected by user", Status.REFUSED, None, "exec command rejected by user"),
        ("aborted", Status.INTERRUPTED, None, "aborted"),
        ("no header", Status.UNKNOWN, None, "no header"),
    ],
)
def test_a_commands_status_comes_from_the_header_alone(load, output, status, exit_code, text):
    call, result = load(Rollout().call("shell", command=["bash", "-lc", "make all"]).output(output)).entries
    assert (call.text, result.status, result.exit_code, result.text) == ("make all", status, exit_code, text)


@pytest.mark.parametrize("reported", ["before the poll", "after the poll", "never"])
def test_a_running_command_is_settled_once(load, reported):
    rollout = Rollout().call("exec_command", cmd="make").process_output("Process running with session ID 7")
    launch = rollout.last_call_id
    rollout.call("write_stdin", session_id=7)
    if reported == "before the poll":
        rollout.ran("make", exit_code=3, call_id=launch)
    rollout.process_output("Process exited with code 3")
    if reported == "after the poll":
        rollout.ran("make", exit_code=3, call_id=launch)
    results = [(e.status, e.exit_code, e.derived) for e in load(rollout).entries if e.call_id == launch and e.status]
    assert results == [(Status.STARTED, None, False), (Status.FAILED, 3, True)]


def test_a_scripts_unreported_command_has_an_unknown_status(load):
    rollout = Rollout(paginated=False).custom_call("exec", 'await tools.exec_command({cmd: "pytest -k \\"a\\""})')
    rollout.output("Script running with cell ID 4\nOutput:\n").call("wait", cell_id="4")
    inner = [entry for entry in load(rollout.output("Script completed\nOutput:\n1 failed")).entries if entry.derived]
    expected = [('pytest -k "a"', None), ("1 failed", Status.UNKNOWN), ("1 failed", Status.PASSED)]
    assert [(entry.text, entry.status) for entry in inner] == expected


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        ({"command": ["apply_patch", PATCH]}, "/home/dev/orchard/a.py"),
        ({"cmd": f"apply_patch <<'EOF'\n{PATCH}\nEOF", "workdir": "/w"}, "/w/a.py"),
        ({"cmd": f"cd lib && apply_patch <<'EOF'\n{PATCH}\nEOF"}, "/home/dev/orchard/lib/a.py"),
        ({"command": ["apply_patch", PATCH], "workdir": "C:\\w"}, "C:\\w\\a.py"),
    ],
)
def test_a_patch_given_to_the_shell_is_an_edit_of_an_absolute_path(load, arguments, path):
    (call,) = load(Rollout().call("shell", **arguments)).entries
    assert (call.action, call.edits) == (Action.EDIT, (FileEdit(path, Operation.CREATE),))


def test_a_patch_moves_a_file_and_what_it_adds_names_none():
    patch = "*** Begin Patch\r\n*** Update File: a\r\n*** Move to: b\r\n+*** Delete File: c\r\n*** End Patch"
    assert patch_edits(patch) == (FileEdit("a", Operation.DELETE), FileEdit("b", Operation.CREATE))


def test_a_scripts_only_command_can_be_seen_to_be_refused(load):
    rollout = Rollout().custom_call("exec", "await tools.exec_command({cmd: 'make deploy'})")
    _, call, result, _ = load(rollout.output("Script failed\nOutput:\nScript error:\nexec command rejected")).entries
    assert (call.text, result.status) == ("make deploy", Status.REFUSED)


def test_a_failed_mcp_call_is_a_failed_result(load):
    rollout = Rollout().call("mcp__docs__find")
    rollout.event("mcp_tool_call_end", call_id=rollout.last_call_id, result={"Err": "down"}).output("down")
    assert load(rollout).entries[-1].is_error


def test_a_rollback_marks_the_last_turns(load):
    rollout = Rollout().prompt("1").prompt("2").prompt("3").reply("Done.").event("thread_rolled_back", num_turns=2)
    assert [e.text for e in load(rollout.prompt("4")).entries if e.standing is Standing.REWOUND] == ["2", "3", "Done."]


def test_a_later_file_is_the_same_thread_with_ids_of_its_own(tmp_path):
    first = Rollout(paginated=False).prompt("Go").reply("Done.")
    later = Rollout(
        session_id=first.session_id, paginated=False, header={"history_base": {"thread_id": first.session_id}}
    )
    (one,) = read_sessions(first.write(tmp_path))
    (two,) = read_sessions(later.prompt("Go").reply("Done.").write(tmp_path, rollout_id="r2"))
    assert (two.info.native_id, two.entries[0].notice, len(two.usage)) == (one.info.native_id, Notice.REWIND, 1)
    assert not {*one.usage, *(e.native_id for e in one.entries)} & {*two.usage, *(e.native_id for e in two.entries)}


def test_a_fork_whose_turns_have_no_ids_is_divided_by_the_clock(load):
    parent = Rollout(paginated=False).event("user_message", message="Theirs")
    fork = parent.fork().wait(seconds=30).event("user_message", message="Mine")
    assert [(entry.text, entry.inherited) for entry in load(fork).entries] == [("Theirs", True), ("Mine", False)]


def test_encrypted_reasoning_and_images_are_left_out(load):
    rollout = Rollout(step=timedelta(0)).item("UserMessage", content=[{"type": "image", "image_url": "data:BLOB"}])
    rollout.line("response_item", {"type": "reasoning", "summary": [], "encrypted_content": "BLOB"})
    rollout.line("response_item", {"type": "image_generation_call", "id": "i1", "result": "BLOB"})
    session = load(rollout.call("view_image").output([{"type": "input_image", "image_url": "data:BLOB"}]))
    assert told(session)[0] == (Kind.PROMPT, "[image]")
    assert "BLOB" not in repr(session)


def test_a_message_sent_during_a_turn_and_a_typed_answer_are_interjections(load):
    rollout = Rollout().prompt("Tidy").shell("ls").item("UserMessage", content=[{"type": "text", "text": "gently"}])
    rollout.call("request_user_input").output(json.dumps({"answers": {"q": {"answers": ["Red", "user_note: dark"]}}}))
    session = load(rollout.reply("Done.").prompt("Next"))
    assert (interjected(session), own_figures(session)["prompts"]) == (["gently", "dark"], 3)


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("\n# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request for Codex:\nMatch it\n", "Match it"),
        ("# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request:\n", "[attachment]"),
        ("Explain this heading:\n## My request for Codex:", "Explain this heading:\n## My request for Codex:"),
    ],
)
def test_a_list_of_attachments_is_no_part_of_the_request(load, sent, typed):
    assert told(load(Rollout().prompt(sent)))[-1] == (Kind.PROMPT, typed)


def test_a_patch_that_does_not_fit_failed_and_was_not_refused(load):
    rollout = Rollout().prompt("Go").custom_call("apply_patch", PATCH).output("apply_patch verification failed: no")
    assert load(rollout).entries[-1].status is Status.FAILED
