"""What one host may do to the sessions of another."""

import shutil

import pytest

from backbrief.auth.tokens import create_token, list_tokens, revoke_token, rotate_token
from backbrief.client.remote import DeniedError
from backbrief.schemas.api import Scope
from backbrief.schemas.job import JobKind
from tests.support.archive import column, import_files, rows, run_owed
from tests.support.claude_code import Transcript
from tests.support.copies import AS_IT_WAS, PASSED, counted_texts, edited, false_claim, with_saved_output


def verdicts():
    run_owed(JobKind.CARD)
    return column("SELECT card #>> '{claims,0,verdict}' FROM session_cards")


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
