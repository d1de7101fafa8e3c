"""What could go wrong once one transaction holds many sessions."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from celery.exceptions import SoftTimeLimitExceeded
from sqlalchemy import text

from backbrief.admin.forget import forget
from backbrief.harnesses.sources import SourceReader
from backbrief.ingest import bulk
from backbrief.jobs import queries as jobs
from backbrief.jobs.runner import run_batch
from backbrief.ledger.writer import LedgerWriter, source_uuid
from backbrief.schemas.job import JobKind
from tests.support.archive import column, id_of, import_files, parser_fix, rows, run_owed
from tests.support.cli import wait_until
from tests.support.hermes import StateDb, user

IN_TWO_PROCESSES = """
import os
from backbrief.cli.main import main
from backbrief.ingest import bulk
from backbrief.ledger import files
os.cpu_count, bulk._BYTES_PER_PROCESS, files._GROUP_FILES = lambda: 2, 1, 1
main()
"""


def waiting_for_a_lock():
    query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    return column(query)[0]


def test_a_parent_that_is_carded_while_its_subagent_is_being_stored_is_carded_again(archive, tmp_path):
    parent, batches = parser_fix(), []
    child = parent.subagent("Look for callers").shell("pytest caller.py", "2 passed")
    SourceReader(archive.config, str).read(child.write(tmp_path), None, batches.append)
    batches[0].usage = []

    with ThreadPoolExecutor() as pool, archive.engine.begin() as connection:
        LedgerWriter(archive, "here").store_within(connection, batches[0], source_uuid("here", "child"))
        beside = pool.submit(import_files, parent.write(tmp_path))
        wait_until(lambda: beside.done() or waiting_for_a_lock())
    beside.result()
    run_owed(JobKind.CARD)

    [card] = column("SELECT card FROM session_cards WHERE session_id = :id", id=id_of(parent))
    assert "caller.py" in str(card)


def test_the_cards_of_a_database_are_built_a_bounded_number_at_a_time(archive, tmp_path):
    database = StateDb(tmp_path / "state.db")
    for number in range(120):
        database.session(f"s{number}", user("Hello"))

    with bulk.import_pool([database.path]) as pool:
        list(bulk.read_files(archive, pool, [database.path]))

    assert column("SELECT count(*) FROM session_cards GROUP BY built_at ORDER BY 1") == [20, 100]


def test_the_sessions_of_a_database_that_precede_a_refused_one_are_stored(archive, tmp_path):
    rows("ALTER TABLE archive_messages ADD CHECK (CASE WHEN text = 'No number' THEN CAST(text AS int) > 0 END)")
    database = StateDb(tmp_path / "state.db")
    database.session("a", user("Hello"))
    database.session("b", user("No number"), started_at=1_790_000_001)

    [report] = import_files(database.path)

    assert "refuses" in report.error
    assert column("SELECT native_id FROM archive_sessions") == ["a"]


def test_forget_gets_through_a_deadlock_with_a_batch_of_cards(archive, store):
    parent = parser_fix()
    store(parent.subagent("Look for callers").shell("ls"))
    store(parent)
    [child_id] = column("SELECT id FROM archive_sessions WHERE subagent")
    hold = text("SELECT FROM archive_sessions WHERE id = :id FOR NO KEY UPDATE")

    with ThreadPoolExecutor() as pool, archive.engine.begin() as batch:
        batch.execute(text("SET LOCAL deadlock_timeout = '1min'"))
        batch.execute(hold, {"id": id_of(parent)})
        forgetting = pool.submit(forget, archive, str(child_id))
        wait_until(waiting_for_a_lock)
        batch.execute(hold, {"id": child_id})

    assert forgetting.result()["id"] == str(child_id)
    assert column("SELECT id FROM archive_sessions") == [id_of(parent)]


def test_a_batch_that_runs_out_of_time_is_not_begun_again_in_the_same_task(archive):
    attempts = []

    def work(_archive, leases):
        attempts.append(len(leases))
        raise SoftTimeLimitExceeded

    with archive.engine.begin() as connection:
        jobs.enqueue(connection, JobKind.CARD, ["a", "b"])
    run_batch(archive, JobKind.CARD, ["a", "b"], work)

    assert attempts == [2]
    assert rows("SELECT result, crashes, lease_until, wanted > done FROM jobs") == [("error", 1, None, True)] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="only forked processes take on the test's small groups")
def test_ctrl_c_in_an_import_leaves_no_card_held_and_begins_no_other_file(archive, tmp_path):
    paths = [parser_fix().write(tmp_path) for _ in range(5)]
    command = [sys.executable, "-P", "-c", IN_TWO_PROCESSES, "import", *paths]

    with archive.engine.connect() as blocker:
        blocker.execute(text("LOCK session_cards"))
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
            try:
                wait_until(lambda: waiting_for_a_lock() == 2, timeout=90)
            finally:
                os.killpg(process.pid, signal.SIGINT)
                blocker.rollback()
            errors = process.communicate()[1]

    assert (process.returncode, "Traceback" in errors) == (130, False)
    assert rows("SELECT crashes, lease_until FROM jobs WHERE kind = 'card'") == [(0, None)] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="only forked processes take on the test's small groups")
@pytest.mark.parametrize("victim", ["command", "reader"])
def test_an_import_that_loses_one_process_leaves_none_behind(archive, tmp_path, victim):
    command = [sys.executable, "-P", "-c", IN_TWO_PROCESSES, "import", *(parser_fix().write(tmp_path) for _ in "abc")]

    with archive.engine.connect() as blocker:
        blocker.execute(text("LOCK archive_messages"))
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            wait_until(lambda: waiting_for_a_lock() == 2)
            readers = psutil.Process(process.pid).children()
            (process if victim == "command" else readers[0]).kill()
            said = process.communicate(timeout=60)[1]  # ends only once the readers have let go of the pipe too

    assert len(readers) == 2
    assert ("What was read is kept" in said) == (victim == "reader")
    assert "Traceback" not in said
