import json

import pytest

from backbrief.harnesses.claude_code import HARNESS
from backbrief.harnesses.claude_code.layout import MAX_OUTPUT_BYTES
from backbrief.schemas.event import Cursor, Event, FileEdit, Kind, Notice, Operation, Standing, Status
from tests.support.claude_code import START, Transcript
from tests.support.reading import read_sessions


@pytest.fixture
def load(tmp_path):
    return lambda transcript: read_sessions(transcript.write(tmp_path))[0]


def told(session):
    return [(entry.notice or entry.kind, entry.text) for entry in session.entries]


def test_a_session_names_its_folder_branch_version_mode_and_provider(load):
    session = load(Transcript(branch="fix").prompt("Go", entrypoint="sdk-cli").reply("Done.", entrypoint="sdk-cli"))
    info = session.info
    assert (info.cwd, info.branch, info.harness_version) == ("/home/dev/orchard", "fix", "2.1.200")
    assert (info.mode, info.opened_at) == ("headless", START)
    assert [call.provider for call in session.usage.values()] == ["anthropic"]


def test_a_title_that_the_person_chose_outranks_a_later_generated_one(load):
    assert (
        load(Transcript().title("Mine").prompt("Go").raw({"type": "ai-title", "aiTitle": "Its"})).info.title == "Mine"
    )


def test_an_old_title_is_taken_only_if_its_leaf_is_in_this_file(load):
    transcript = Transcript().prompt("Go")
    titles = {transcript.last_uuid: "This one", "elsewhere": "Another"}
    transcript.records[:0] = [{"type": "summary", "leafUuid": leaf, "summary": text} for leaf, text in titles.items()]
    assert load(transcript).info.title == "This one"


def test_a_file_with_no_conversation_is_no_session(tmp_path):
    assert read_sessions(Transcript().title("Unused").write(tmp_path)) == []


def test_only_an_unknown_record_type_is_passed_over(load):
    session = load(Transcript().prompt("Go").raw({"type": "last-prompt"}).raw({"type": "hologram"}))
    assert session.passed_over == {"unknown record type": 1}


@pytest.mark.parametrize(
    ("content", "fields", "expected"),
    [
        ("<system-reminder>Mind</system-reminder><ide_selection>x</ide_selection>Go", {}, [(Kind.PROMPT, "Go")]),
        ([{"type": "image", "source": {"data": "aGk="}}], {}, [(Kind.PROMPT, "[image]")]),
        ("<command-name>/ship</command-name><command-args>v2</command-args>", {}, [(Notice.SLASH_COMMAND, "/ship v2")]),
        ("<bash-input> ls</bash-input>", {}, [(Notice.USER_SHELL, "!ls")]),
        ("<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>", {}, [(Notice.USER_SHELL, "a.py")]),
        ("[Request interrupted by user]", {}, [(Notice.INTERRUPTED, "[Request interrupted by user]")]),
        ("So far", {"isCompactSummary": True}, [(Notice.COMPACTION, "So far")]),
        ("Base directory for this skill: /s/tidy\n\nBody", {"isMeta": True}, [(Notice.SKILL, "tidy")]),
        ("Stop hook feedback: lint", {"isMeta": True}, [(Notice.CONTEXT, "Stop hook feedback: lint")]),
        ("<local-command-caveat>Caveat</local-command-caveat>", {"isMeta": True}, []),
    ],
)
def test_text_in_the_users_role_is_told_apart(load, content, fields, expected):
    assert told(load(Transcript().prompt(content, **fields))) == expected


def test_hooks_and_instruction_files_are_context_and_reminders_are_not(load):
    transcript = Transcript().prompt("Go")
    transcript.record("attachment", attachment={"type": "hook_additional_context", "content": ["Use uv"]})
    transcript.record("attachment", attachment={"type": "nested_memory", "content": {"content": "No tabs"}})
    transcript.record("attachment", attachment={"type": "skill_listing", "content": "- tidy"})
    assert told(load(transcript))[1:] == [(Notice.CONTEXT, "Use uv"), (Notice.CONTEXT, "No tabs")]


def test_a_skill_that_the_model_calls_is_named_once(load):
    transcript = Transcript().call("Skill", skill="kit:tidy").result("Launching")
    transcript.prompt("Base directory for this skill: /s/tidy", isMeta=True)
    assert [entry.skill for entry in load(transcript).entries if entry.skill] == ["kit:tidy"]


def test_failures_that_end_a_turn_are_notices(load):
    transcript = Transcript().api_error("API Error: 500")
    session = load(transcript.api_error("You've hit your limit", error="rate_limit"))
    assert told(session) == [(Notice.API_ERROR, "API Error: 500"), (Notice.USAGE_LIMIT, "You've hit your limit")]
    assert session.usage == {}


def test_a_run_of_retries_is_one_notice(load):
    error = {"status": 429, "error": {"type": "error", "error": {"message": "Slow down."}}}
    transcript = Transcript().prompt("Go")
    for _ in range(3):
        transcript.record("system", subtype="api_error", error=error)
    transcript.reply("Done.").record("system", subtype="api_error", error={})
    assert told(load(transcript))[1:] == [
        (Notice.API_ERROR, "API Error: 429 Slow down."),
        (Kind.REPLY, "Done."),
        (Notice.API_ERROR, "API Error: no answer"),
    ]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("<tool_use_error>File has not been read yet.</tool_use_error>", Status.FAILED),
        ("<tool_use_error>String to replace not found in file.</tool_use_error>", Status.FAILED),
        ("<tool_use_error>InputValidationError: old_string is missing</tool_use_error>", Status.NOT_RUN),
        ("<tool_use_error>File is in a directory that is denied by your permission settings.", Status.REFUSED),
        ("The user doesn't want to proceed with this tool use.", Status.REFUSED),
    ],
)
def test_only_a_person_a_hook_or_a_rule_refuses_an_edit(load, text, status):
    result = load(Transcript().call("Edit", file_path="a.py").result(text, is_error=True)).entries[-1]
    assert (result.status, result.is_error) == (status, True)


@pytest.mark.parametrize(
    ("tool", "expected"),
    [("ExitPlanMode", (Status.UNKNOWN, Notice.PLAN_ANSWERED)), ("Bash", (Status.REFUSED, Notice.INTERRUPTED))],
)
def test_accepting_a_plan_is_no_refusal_and_no_interruption(load, tool, expected):
    transcript = Transcript().prompt("Plan it").call(tool).result("The user doesn't want to proceed.", is_error=True)
    *_, result, ending = load(transcript.prompt("[Request interrupted by user for tool use]")).entries
    assert (result.status, ending.notice) == expected


def test_a_session_that_carries_out_a_plan_does_not_open_with_an_interruption(load):
    transcript = Transcript().result("The user doesn't want to proceed.", is_error=True)
    transcript.prompt("[Request interrupted by user for tool use]").prompt("Implement the following plan:")
    assert [e.status or e.notice for e in load(transcript).entries] == [Status.UNKNOWN, Notice.PLAN_ANSWERED, None]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Another Claude session sent a message:\n<teammate-message id="a">Done</teammate-message>', Notice.OTHER),
        ("A peer session sent a message while you were working:\nDone", Notice.OTHER),
        ("[Image: source: /tmp/a.png]\n[Image: source: /tmp/b.png]", Notice.OTHER),
        ("Stop hook feedback:\n[lint.sh]: 2 errors", Notice.CONTEXT),
        ("Operation stopped by hook: the tree is dirty", Notice.CONTEXT),
        ("Stop hook says that lint fails. Why?", Kind.PROMPT),
        ("Why is <teammate-message> shown to me?", Kind.PROMPT),
    ],
)
def test_what_another_agent_or_a_hook_wrote_is_no_prompt(load, text, expected):
    assert told(load(Transcript().prompt(text))) == [(expected, text)]


def test_a_new_kind_of_state_record_is_not_passed_over_and_one_with_content_is(load):
    transcript = Transcript().prompt("Go")
    transcript.raw({"type": "relocated", "sessionId": transcript.session_id, "relocatedCwd": "/srv"})
    transcript.raw({"type": "voice-note", "sessionId": transcript.session_id, "content": "Stop"})
    assert load(transcript).passed_over == {"unknown record type": 1}


def test_a_recap_is_kept_and_a_repeated_pull_request_is_told_once(load):
    link = {"type": "pr-link", "prUrl": "https://example.com/pull/4"}
    transcript = Transcript().prompt("Go").raw(link).raw(link)
    transcript.record("system", subtype="away_summary", content="Fixed. (disable recaps in /config)")
    assert told(load(transcript))[1:] == [(Notice.PULL_REQUEST, link["prUrl"]), (Notice.RECAP, "Fixed.")]


@pytest.mark.parametrize(
    ("text", "is_error", "details", "expected"),
    [
        ("ok", False, None, (Status.PASSED, 0, "ok")),
        ("Exit code 2\nboom", True, None, (Status.FAILED, 2, "boom")),
        ("boom", True, None, (Status.FAILED, None, "boom")),
        ("<tool_use_error>Sibling tool", True, None, (Status.NOT_RUN, None, "<tool_use_error>Sibling tool")),
        ("PreToolUse:Bash hook error: no", True, None, (Status.REFUSED, None, "PreToolUse:Bash hook error: no")),
        ("<tool_use_error>Blocked", True, None, (Status.REFUSED, None, "<tool_use_error>Blocked")),
        ("", False, {"returnCodeInterpretation": "No matches found"}, (Status.UNKNOWN, None, "")),
        ("half", False, {"interrupted": True}, (Status.INTERRUPTED, None, "half")),
        ("", False, {"backgroundTaskId": "b1"}, (Status.STARTED, None, "")),
    ],
)
def test_a_command_has_the_status_that_was_observed(load, text, is_error, details, expected):
    call, result = load(Transcript().call("Bash", command="make").result(text, is_error, details)).entries
    assert (call.text, result.call_id, result.is_error) == ("make", call.call_id, is_error)
    assert (result.status, result.exit_code, result.text) == expected


def test_a_poll_settles_a_background_command_from_its_text_alone(load):
    transcript = Transcript().call("Bash", command="make").result("Command running in background with ID: b1")
    transcript.call("BashOutput", bash_id="b1").result("<status>running</status><stdout><exit_code>0</exit_code>")
    transcript.call("BashOutput", bash_id="b1")
    transcript.result("<status>completed</status><exit_code>2</exit_code><stdout>1 failed</stdout>")
    entries = load(transcript).entries
    ends = [(e.status, e.exit_code, e.text) for e in entries if e.derived and e.call_id == entries[0].call_id]
    assert ends == [(Status.FAILED, 2, "1 failed")]


def test_a_killed_background_command_was_interrupted(load):
    end = load(Transcript().background("serve", "b1").call("KillShell", shell_id="b1").result("Killed")).entries[-1]
    assert (end.derived, end.status) == (True, Status.INTERRUPTED)


def test_a_write_that_makes_a_file_says_so(load):
    assert load(Transcript().create("a.py")).entries[1].edits == (FileEdit("/home/dev/orchard/a.py", Operation.CREATE),)


def test_a_rewind_marks_the_abandoned_branch(load):
    transcript = Transcript().prompt("One").reply("1").prompt("Two").reply("2").rewind().prompt("Three")
    assert [e.text for e in load(transcript).entries if e.standing is Standing.REWOUND] == ["Two", "2"]


def test_a_subagent_is_scoped_to_its_parent_and_has_a_task_for_a_prompt(tmp_path):
    parent = Transcript()
    path = parent.subagent("Look around").write(tmp_path)
    path.with_suffix(".meta.json").write_text(json.dumps({"description": "Survey"}))
    (child,), (main,) = read_sessions(path), read_sessions(parent.write(tmp_path))
    assert (child.info.subagent, child.info.title) == (True, "Survey")
    assert child.info.scope == child.info.parent_native_id == parent.session_id
    assert told(child) == [(Notice.TASK, "Look around")]
    assert main.entries[-1].subagent == child.info.native_id
    assert HARNESS.is_side_file(path.with_suffix(".meta.json"))
    assert HARNESS.is_side_file(path.parent / "workflows" / "run" / "journal.jsonl")
    assert not HARNESS.is_side_file(path)


def test_an_inline_subagents_work_is_evidence_but_not_counted(load):
    transcript = Transcript().prompt("Go").prompt("Brief").shell("ls").reply("Found")
    for record in transcript.records[1:]:
        record["isSidechain"] = True
    entries = load(transcript).entries
    assert [(e.kind, e.derived) for e in entries[1:]] == [(Kind.TOOL_CALL, True), (Kind.TOOL_RESULT, True)]


def test_history_tagged_as_forked_is_inherited_and_spends_nothing(load):
    parent = Transcript().prompt("One").reply("1")
    fork = parent.fork()
    fork.records = [record | {"forkedFrom": {"sessionId": parent.session_id}} for record in fork.records[1:]]
    session = load(fork.prompt("Two").reply("2"))
    assert [(entry.inherited, entry.origin is None) for entry in session.entries[1:3]] == [(True, True), (False, False)]
    assert (session.info.parent_native_id, len(session.usage)) == (parent.session_id, 1)
    assert session.info.opened_at == session.entries[2].at


class TestPersistedOutput:
    @pytest.fixture
    def path(self, tmp_path):
        (tmp_path / "out.txt").write_text("outside")
        preview = f"<persisted-output>\nFull output saved to: {tmp_path}/out.txt\n\nPreview"
        path = Transcript().shell("make", preview).write(tmp_path)
        (path.with_suffix("") / "tool-results").mkdir(parents=True)
        return path

    @pytest.fixture
    def saved(self, path):
        return path.with_suffix("") / "tool-results" / "out.txt"

    def output(self, path):
        return [item.text for item in HARNESS.read(path, Cursor()) if isinstance(item, Event)][-1]

    def test_is_read_from_the_sessions_own_folder(self, path, saved):
        saved.write_text("9 passed")
        assert self.output(path) == "9 passed"

    def test_is_never_read_from_the_recorded_path_or_through_a_link(self, path, saved, tmp_path):
        assert self.output(path).endswith("Preview")
        saved.symlink_to(tmp_path / "out.txt")
        assert self.output(path).endswith("Preview")

    def test_keeps_the_end_of_a_huge_file(self, path, saved):
        saved.write_text("line\n" * MAX_OUTPUT_BYTES + "9 passed")
        assert self.output(path).endswith("9 passed")
        assert len(self.output(path)) < MAX_OUTPUT_BYTES + 100
