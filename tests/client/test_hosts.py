"""What one host may do to the sessions of another."""

import shutil
from datetime import datetime, timedelta

import pytest

from backbrief.admin.scrub.command import scrub
from backbrief.auth.tokens import create_token, list_tokens, revoke_token, rotate_token
from backbrief.client.remote import DeniedError
from backbrief.schemas.api import Scope
from backbrief.schemas.job import JobKind
from tests.support.archive import column, id_of, import_files, rows, run_owed
from tests.support.claude_code import Transcript
from tests.support.copies import AS_IT_WAS, PASSED, counted_texts, edited, false_claim, with_saved_output


def verdicts(transcript=None):
    """The verdict on the first claim of each session, or of the one given."""
    run_owed(JobKind.CARD)
    found = rows("SELECT session_id, card #>> '{claims,0,verdict}' FROM session_cards")
    return [verdict for session_id, verdict in found if transcript is None or session_id == id_of(transcript)]


def test_a_copy_without_its_saved_output_adds_only_its_further_turns(laptop, desktop):
    transcript, _, _ = with_saved_output(laptop.folder)
    laptop.push()
    assert verdicts() == ["contradicted"]

    transcript.write(desktop.folder)
    desktop.push()
    assert verdicts() == ["contradicted"]

    transcript.prompt("Go on").reply("Gone on.").write(desktop.folder)
    desktop.push()
    assert counted_texts(transcript) == [*AS_IT_WAS, "Go on", "Gone on."]


def test_another_hosts_edited_copy_changes_neither_the_verdict_nor_the_title(laptop, desktop):
    transcript = false_claim().title("Fix the parser")
    path = transcript.write(laptop.folder)
    laptop.push()
    before = rows("SELECT title, hides_failures, reader_version, host FROM archive_sessions")

    edited(transcript).title("All is well").write(laptop.folder)
    desktop.push(path)

    assert (verdicts(), counted_texts(transcript)) == (["contradicted"], AS_IT_WAS)
    assert rows("SELECT title, hides_failures, reader_version, host FROM archive_sessions") == before


def test_a_push_under_the_archives_own_name_cannot_replace_what_was_read_there(archive, laptop):
    transcript = false_claim()
    import_files(transcript.write(laptop.folder))
    laptop.configure(host=archive.settings.host)

    edited(transcript).write(laptop.folder)
    laptop.push()

    assert counted_texts(transcript) == AS_IT_WAS


def test_a_file_that_was_moved_on_its_host_still_replaces_its_events(laptop):
    transcript = false_claim()
    transcript.write(laptop.folder / "old")
    laptop.push()

    shutil.rmtree(laptop.folder / "old")
    edited(transcript).write(laptop.folder / "new")
    laptop.push()

    assert counted_texts(transcript) == ["Fix it", "Updated.", PASSED, "All tests pass."]


def test_a_token_is_tied_to_the_first_host_that_uses_it_even_once_rotated(archive, laptop, desktop):
    laptop.push()
    Transcript().prompt("Go").write(desktop.folder)

    with pytest.raises(DeniedError, match="tied to the host laptop, not desktop"):
        desktop.push(archive_token=rotate_token(archive, "laptop"))

    assert {(each.name, each.host) for each in list_tokens(archive)} == {("laptop", "laptop"), ("desktop", None)}
    assert column("SELECT name FROM hosts") == ["laptop"]


def test_only_the_archives_owner_gives_a_host_a_second_token(archive, laptop, desktop):
    laptop.push()

    with pytest.raises(DeniedError, match="Another token is tied to the host laptop"):
        laptop.push(archive_token=desktop.token)

    laptop.push(archive_token=create_token(archive, "second", Scope.PUSH, "laptop"))
    for name in ("laptop", "second"):
        revoke_token(archive, name)
    laptop.push(archive_token=desktop.token)
    assert column("SELECT host FROM api_tokens WHERE revoked_at IS NULL") == ["laptop"]


def with_a_passing_run_appended(transcript):
    return [transcript.shell("pytest", PASSED).reply("All tests pass.")]


def with_a_subagent_that_ran_in_between(transcript):
    failed_at = datetime.fromisoformat(transcript.records[4]["timestamp"])
    child = Transcript(transcript.cwd, failed_at, transcript.session_id, agent_id="a1").prompt("Test it")
    child.shell("pytest", PASSED)
    for record in child.records:
        record["timestamp"] = (failed_at + timedelta(milliseconds=1)).isoformat()
    return [child]


def as_an_earlier_fork(transcript):
    fork = edited(transcript).fork()
    fork.records[0]["timestamp"] = "2025-01-01T00:00:00+00:00"
    return [fork]


@pytest.mark.parametrize(
    "forge", [with_a_passing_run_appended, with_a_subagent_that_ran_in_between, as_an_earlier_fork]
)
def test_nothing_that_another_host_adds_lifts_a_verdict(laptop, desktop, forge):
    (transcript := false_claim()).write(laptop.folder)
    laptop.push()
    assert verdicts(transcript) == ["contradicted"]

    for each in forge(transcript):
        each.write(desktop.folder)
    desktop.push()

    assert verdicts(transcript) == ["contradicted"]


@pytest.mark.parametrize("forge", [with_a_subagent_that_ran_in_between, as_an_earlier_fork])
def test_a_push_under_the_archives_own_name_lifts_no_verdict(archive, laptop, tmp_path, forge):
    import_files((transcript := false_claim()).write(tmp_path / "here"))
    laptop.configure(host=archive.settings.host)

    for each in forge(transcript):
        each.write(laptop.folder)
    laptop.push()

    assert verdicts(transcript) == ["contradicted"]


def test_the_archives_own_machine_can_push_a_session_with_its_subagent(archive, laptop):
    laptop.configure(host=archive.settings.host)
    (transcript := false_claim()).write(laptop.folder)
    with_a_subagent_that_ran_in_between(transcript)[0].write(laptop.folder)

    laptop.push()

    assert verdicts(transcript) == ["supported"]
    assert set(column("SELECT host FROM archive_sessions")) == {archive.settings.host}


def test_a_push_of_a_scrubbed_value_does_not_bring_it_back(archive, laptop):
    (transcript := Transcript().prompt("Use bluebird")).write(laptop.folder)
    laptop.push()
    scrub(archive, ["bluebird"])

    transcript.reply("Using bluebird").write(laptop.folder)
    shutil.rmtree(laptop.home / "push")
    laptop.push()

    assert column("SELECT text FROM archive_messages ORDER BY seq") == [
        f"{verb} [REDACTED:known_secret]" for verb in ("Use", "Using")
    ]


def test_another_host_brings_a_subagent_that_the_session_names(laptop, desktop):
    parent = Transcript().prompt("Fix it").edit("a.py")
    parent.subagent("Test it").shell("pytest", PASSED).write(desktop.folder)
    parent.reply("All tests pass.").write(laptop.folder)

    desktop.push()
    laptop.push()

    assert verdicts(parent) == ["supported"]


def test_another_host_adds_the_tokens_of_its_own_turns_and_changes_no_others(laptop, desktop):
    (transcript := false_claim()).write(laptop.folder)
    laptop.push()
    spent = "SELECT output FROM usage_calls ORDER BY at"
    before = column(spent)
    for record in transcript.prompt("Go on").reply("Gone on.").records:
        if record["type"] == "assistant":
            record["message"]["usage"] = record["message"]["usage"] | {"output_tokens": 9_000}

    transcript.write(desktop.folder)
    desktop.push()

    assert column(spent) == [*before, 9_000]


@pytest.mark.parametrize("bringer", ["laptop", "archive"])
def test_whole_output_takes_a_stubs_place_when_its_host_or_the_archive_has_it(laptop, tmp_path, bringer):
    transcript, path, _ = with_saved_output(tmp_path / "whole")
    transcript.write(laptop.folder)
    laptop.push()
    assert verdicts() != ["contradicted"]

    (laptop.push if bringer == "laptop" else import_files)(path)
    assert (verdicts(), counted_texts(transcript)) == (["contradicted"], AS_IT_WAS)

    shutil.copy(path, laptop.folder)
    laptop.push()
    assert counted_texts(transcript) == AS_IT_WAS


def test_another_host_cannot_make_up_the_output_behind_a_stub(laptop, desktop):
    transcript, _, saved = with_saved_output(desktop.folder)
    (saved / "run.txt").write_text(PASSED)
    transcript.write(laptop.folder)
    laptop.push()

    desktop.push()

    assert PASSED not in counted_texts(transcript)
