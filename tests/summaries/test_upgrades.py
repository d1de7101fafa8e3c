"""Summaries that an earlier release wrote, with another prompt, another input and another reader."""

import pytest

from backbrief.context import open_archive
from backbrief.schemas.job import JobKind
from backbrief.summaries.upgrades import keep_reread_summaries
from tests.summaries.test_job import tick, why
from tests.support.archive import column, parser_fix, rows, run_owed, summarize

CURRENT = "SELECT a.revision = s.revision FROM agent_summaries a JOIN archive_sessions s ON s.id = a.session_id"


def as_an_earlier_release_left_it():
    rows("UPDATE agent_summaries SET prompt_hash = 'older', input_hash = 'older', source = source - 'read_with'")


def reread():
    """The last reply is read anew, and takes a new number."""
    rows("""
        INSERT INTO archive_messages
            (session_id, seq, key, ordinal, standing, source_id, inherited, kind, at, text, detail)
        SELECT session_id, 9, 9, 9, standing, source_id, inherited, kind, at, text || ' Read anew.', detail
        FROM archive_messages WHERE seq = 8
    """)
    rows("UPDATE archive_messages SET standing = 'replaced' WHERE seq = 8")
    rows("UPDATE archive_sessions SET revision = revision + 1, last_seq = 9")


@pytest.fixture
def transcript(provider, store):
    transcript = store(parser_fix())
    summarize(transcript)
    as_an_earlier_release_left_it()
    provider.requests.clear()
    return transcript


def test_a_reworded_built_in_prompt_outdates_no_summary(transcript, provider):
    assert (tick(), why(transcript)) == ([], "summarized")
    assert (summarize(transcript).result, provider.requests) == ("unchanged", [])


@pytest.mark.parametrize("has_times", [True, False])
def test_a_session_that_was_only_read_anew_costs_no_call(transcript, provider, has_times):
    if not has_times:
        rows("UPDATE archive_messages SET at = NULL")
    reread()

    assert len(tick()) == 1
    assert [each.result for each in run_owed(JobKind.SUMMARIZE)] == ["unchanged"]
    assert (provider.requests, column(CURRENT)) == ([], [True])


def test_its_summary_is_current_again_with_no_summary_job(transcript):
    reread()

    assert (column(CURRENT), keep_reread_summaries(open_archive()), column(CURRENT)) == ([False], 1, [True])


@pytest.mark.parametrize("has_times", [True, False])
def test_a_session_that_went_on_is_summarized_again(transcript, provider, store, has_times):
    store(transcript.prompt("Also the docs").reply("Done."))
    if not has_times:
        rows("UPDATE archive_messages SET at = NULL")

    assert (keep_reread_summaries(open_archive()), column(CURRENT)) == (0, [False])
    assert (summarize(transcript).result, len(provider.requests)) == ("ok", 1)


def test_an_edited_prompt_file_still_outdates_a_summary_from_before_an_upgrade(provider, store, configure, archive):
    (archive.settings.home / "mine.md").write_text("Write like a ship's log.")
    configure({"summaries": {"promptVersion": "log", "promptFiles": {"log": "mine.md"}}})
    transcript = store(parser_fix())
    summarize(transcript)
    as_an_earlier_release_left_it()

    assert summarize(transcript).result == "ok"


def test_without_an_upgrade_any_change_to_the_input_counts(provider, store):
    transcript = store(parser_fix())
    summarize(transcript)
    reread()

    assert (keep_reread_summaries(open_archive()), summarize(transcript).result) == (0, "ok")
