from datetime import UTC, datetime, timedelta, timezone

import pytest

from backbrief.core.demo import write_demo
from backbrief.core.demo.script import load_scripts
from backbrief.core.redact import Redactor
from backbrief.schemas.event import Kind, Notice, Status
from tests.support.reading import read_sessions

NOW = datetime(2026, 3, 10, 9, 30, tzinfo=timezone(timedelta(hours=13)))
SCRIPTS = {script.name: script for script in load_scripts()}


def read_demo(folder):
    return [session for path in sorted(folder.rglob("*.jsonl")) for session in read_sessions(path)]


@pytest.fixture(scope="module")
def sessions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder, NOW)
    names = {script.id(): name for name, script in SCRIPTS.items()}
    return {"child" if each.info.subagent else names[each.info.native_id]: each for each in read_demo(folder)}


def of_kind(session, kind):
    return [entry for entry in session.entries if entry.kind is kind]


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_session_reads_back_as_it_was_scripted(sessions, name):
    session, script = sessions[name], SCRIPTS[name]
    steps, times = script.step, [entry.at for entry in session.entries]
    assert (session.harness, session.info.cwd, session.passed_over) == (script.harness, script.cwd, {})
    assert [entry.text for entry in of_kind(session, Kind.PROMPT)] == [step.user for step in steps if step.user]
    assert [entry.text for entry in of_kind(session, Kind.REPLY)] == [step.say for step in steps if step.say]
    assert [entry.status for entry in of_kind(session, Kind.TOOL_RESULT)] == [
        Status.REFUSED if step.refused else Status.FAILED if step.exit else Status.PASSED
        for step in steps
        if step.run or step.read or step.edit or step.delegate
    ]
    assert {edit.path.removeprefix(f"{script.cwd}/") for entry in session.entries for edit in entry.edits} == {
        step.edit for step in steps if step.edit
    }
    assert len(session.usage) == sum(bool(step.written) for step in steps)
    assert times == sorted(times)
    assert timedelta(hours=1) <= NOW - times[-1] <= timedelta(hours=20)


def test_the_demo_spans_both_harnesses_and_three_projects(sessions):
    assert {session.harness for session in sessions.values()} == {"claude-code", "codex"}
    assert len({session.info.cwd for session in sessions.values()}) == 3


def test_the_harnesses_own_notices_are_read_back(sessions):
    assert sessions["interrupted"].entries[-1].notice is Notice.INTERRUPTED
    assert sessions["usage-limit"].entries[-1].notice is Notice.USAGE_LIMIT
    assert Notice.PULL_REQUEST in {entry.notice for entry in sessions["fixed-and-shipped"].entries}


def test_the_subagent_is_linked_to_its_parent(sessions):
    parent, child = sessions["subagent"], sessions["child"]
    assert child.info.parent_native_id == parent.info.native_id
    assert child.info.native_id in {entry.subagent for entry in parent.entries}


def test_only_the_session_meant_to_has_secrets(sessions):
    redactor = Redactor()
    found = [
        (name, kind)
        for name, each in sessions.items()
        for entry in each.entries
        for kind in redactor.kinds_in(entry.text)
    ]
    assert found == [("secret-in-output", "password"), ("secret-in-output", "stripe_key")]


def test_a_later_call_leaves_what_a_first_call_would(tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    write_demo(tmp_path / "twice", NOW - timedelta(days=3))
    write_demo(tmp_path / "twice", NOW)
    write_demo(tmp_path / "once", NOW.astimezone(UTC))
    assert contents(tmp_path / "twice") == contents(tmp_path / "once")
