"""A run that arrives in two forms, or that an earlier release took for another harness's, is one session."""

import pytest

from backbrief.admin.forget import forget
from backbrief.harnesses.incremental import read_batches
from backbrief.harnesses.registry import all_harnesses
from backbrief.ledger.filters import Filters
from backbrief.ledger.writer import LedgerWriter, source_uuid
from backbrief.schemas.event import Cursor
from backbrief.sessions.listing import list_sessions
from backbrief.usage.report import usage
from tests.support.archive import column, import_files
from tests.support.claude_code import Transcript
from tests.support.codex import Rollout
from tests.support.reading import read_sessions, write_lines
from tests.support.samples import BOAST, FAILURE, claude_log, codex_log, droid_session, openclaw_session


@pytest.mark.parametrize("order", [1, -1], ids=["log first", "transcript first"])
@pytest.mark.parametrize(("builder", "log"), [(Transcript, claude_log), (Rollout, codex_log)])
def test_a_log_gives_way_to_its_runs_transcript(builder, log, order, archive, tmp_path):
    transcript = builder().prompt("Mend it").shell("pytest", FAILURE, 1).reply(BOAST).write(tmp_path / "own")
    [own] = read_sessions(transcript)

    for path in [write_lines(tmp_path / "run.jsonl", log(own.info.native_id)), transcript][::order]:
        import_files(path)

    [session] = list_sessions(archive, Filters(), None)
    assert (session.mode, session.metrics.prompts, session.metrics.tool_calls) == (own.info.mode, 1, 1)
    assert session.metrics.tokens.output == sum(call.output for call in own.usage.values())


def store_as_pi(archive, path):
    """As the first release did. Returns the session's id."""
    [batch] = read_batches(path, all_harnesses()["pi"], Cursor(reader_version=1), str)
    host = archive.settings.host
    return LedgerWriter(archive, host).store(batch, source_uuid(host, str(path))).session_id


MISREAD = pytest.mark.parametrize(
    ("records", "harness", "calls"), [(droid_session(), "droid", 0), (openclaw_session(), "openclaw", 4)]
)


@MISREAD
def test_a_session_that_was_stored_as_pis_is_put_right_under_its_id(records, harness, calls, archive, tmp_path):
    session_id = store_as_pi(archive, path := write_lines(tmp_path / "renamed.jsonl", records))

    import_files(path)
    import_files(write_lines(path, [*records, {"type": "label"}]))

    [session] = list_sessions(archive, Filters(), None)
    assert (session.id, session.harness, session.native_id) == (session_id, harness, records[0]["id"])
    assert (session.metrics.prompts, session.metrics.tool_calls, session.request) == (1, 4, "Mend it")
    assert (usage(archive).totals.calls, session.metrics.tokens is None) == (calls, not calls)


@MISREAD
def test_a_session_that_was_forgotten_as_pis_stays_forgotten(records, harness, calls, archive, tmp_path):
    forget(archive, str(store_as_pi(archive, path := write_lines(tmp_path / "renamed.jsonl", records))))

    import_files(path)

    assert column("SELECT id FROM archive_sessions") == []


def test_another_file_of_the_same_name_is_not_taken_for_it(archive, tmp_path):
    store_as_pi(archive, first := write_lines(tmp_path / "a" / "run.jsonl", droid_session("d1")))

    import_files(first, write_lines(tmp_path / "b" / "run.jsonl", droid_session("d2")))

    assert sorted(column("SELECT native_id FROM archive_sessions")) == ["d1", "d2"]
