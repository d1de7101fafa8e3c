"""Only the source that brought an event may replace, retire or move it."""

import copy
import shutil

import pytest

from tests.support.archive import column, import_files, rows
from tests.support.claude_code import Transcript
from tests.support.codex import Rollout
from tests.support.copies import AS_IT_WAS, FAILED, PASSED, counted_texts, edited, false_claim, with_saved_output

pytestmark = pytest.mark.usefixtures("archive")


def with_a_run_put_in(transcript):
    forged = copy.deepcopy(transcript)
    forged.records[5:5] = Transcript(session_id=forged.session_id, agent_id="x").shell("pytest", PASSED).records
    forged.records = [record | {"isSidechain": False, "agentId": None} for record in forged.records]
    return forged


def without_its_start(transcript):
    forged = with_a_run_put_in(transcript)
    del forged.records[:5]
    return forged


def reordered(transcript):
    forged = copy.deepcopy(transcript)
    forged.records[1:] = [forged.records[5], *forged.records[1:5]]
    return forged


@pytest.mark.parametrize("forge", [edited, with_a_run_put_in, without_its_start, reordered])
def test_an_edited_copy_changes_nothing_that_counts(tmp_path, forge):
    transcript = false_claim()
    import_files(transcript.write(tmp_path / "first"))
    path = forge(transcript).write(tmp_path / "copy")

    import_files(path)
    assert counted_texts(transcript) == AS_IT_WAS

    rows("UPDATE sources SET cursor = NULL, stamp = NULL")
    import_files(tmp_path)
    assert counted_texts(transcript) == AS_IT_WAS


def test_a_file_may_replace_its_own_events(tmp_path):
    transcript = false_claim()
    import_files(transcript.write(tmp_path))

    import_files(edited(transcript).write(tmp_path))

    assert PASSED in counted_texts(transcript)
    assert column("SELECT text FROM archive_messages WHERE standing = 'replaced'") == [FAILED]


def test_a_moved_file_takes_its_events_with_it(tmp_path):
    transcript = false_claim()
    import_files(transcript.write(tmp_path / "old"))
    import_files((tmp_path / "old").rename(tmp_path / "new"))
    rewritten = edited(transcript).prompt("More")
    del rewritten.records[0]

    import_files(rewritten.write(tmp_path / "new"))

    assert counted_texts(transcript) == ["Fix it", "Updated.", PASSED, "All tests pass.", "More"]
    assert column("SELECT text FROM archive_messages WHERE standing = 'removed'") == ["Fix it"]


def test_a_file_that_comes_back_keeps_its_events(tmp_path):
    transcript = false_claim()
    import_files(transcript.write(tmp_path / "disk"))
    import_files((tmp_path / "disk").rename(tmp_path / "unmounted") / "nothing")
    (tmp_path / "unmounted").rename(tmp_path / "disk")

    import_files(edited(transcript).write(tmp_path / "copy"))

    assert counted_texts(transcript) == AS_IT_WAS


@pytest.mark.parametrize("how", ["copied", "moved", "read by a new reader"])
def test_a_stub_never_replaces_the_whole_output(tmp_path, how):
    transcript, path, saved = with_saved_output(tmp_path / "first")
    import_files(path)
    shutil.rmtree(saved)
    if how == "read by a new reader":
        rows("UPDATE sources SET cursor = NULL, stamp = NULL")
        rows("UPDATE archive_sessions SET reader_version = 0")
    else:
        path = (shutil.copy if how == "copied" else shutil.move)(path, tmp_path / path.name)

    assert import_files(path)

    assert counted_texts(transcript) == AS_IT_WAS
    assert column("SELECT count(*) FROM archive_messages WHERE position IS NOT NULL") == [6]


def test_a_copy_cannot_rewind_what_another_source_brought(tmp_path):
    rollout = Rollout().prompt("Fix it").reply("All tests pass.")
    import_files(rollout.write(tmp_path / "first"))
    rollout.event("thread_rolled_back", num_turns=1)

    import_files(rollout.write(tmp_path / "copy"))

    assert column("SELECT count(*) FROM archive_messages WHERE detail ->> 'rewinds' IS NOT NULL") == [1]
    assert column("SELECT DISTINCT standing FROM archive_messages") == ["live"]
