"""A home on a small file system that really fills up."""

import errno
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import psycopg
import pytest

from backbrief.jobs import queries as jobs
from backbrief.jobs.runner import run_jobs
from backbrief.schemas.job import JobKind
from tests.support.archive import answer, parser_fix, rows
from tests.support.cli import wait_until
from tests.support.provider import FakeProvider
from tests.support.scratch_fleet import ScratchFleet, family, send

SESSIONS = 6


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount, unmount = (shutil.which(name, path=os.defpath) for name in ("mount", "umount"))
    command = [mount, "-t", "tmpfs", "-o", "size=128m", "tmpfs", folder]
    if not mount or subprocess.run(command, capture_output=True, check=False).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    yield folder
    subprocess.run([unmount, "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    def fill():
        with suppress(OSError), (disk / "ballast").open("ab", buffering=0) as ballast:
            while ballast.write(bytes(2**20)):
                pass

    fill()
    yield fill
    (disk / "ballast").unlink()


def says_full(result):
    return (result.returncode, "is full (0 MB free)" in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def leave_room_for_notes(fleet):
    """A job's note is a new version of its row, which a full disk takes only into a page that the table has.

    Autovacuum would drop the catalogs' cache file at a time of its own, and no connection opens until that is back.
    """
    with fleet.connect(autocommit=True) as connection:
        connection.execute("ALTER SYSTEM SET autovacuum = off")
        connection.execute("SELECT pg_reload_conf()")
        with connection.transaction(force_rollback=True):
            connection.execute(
                "INSERT INTO jobs (kind, subject, priority) SELECT 'card', n, 0 FROM generate_series(1, 5000) AS n"
            )
        connection.execute("VACUUM (TRUNCATE false) jobs")
    fleet.rows("SELECT 1")


def outgrow_the_log(fleet):
    with fleet.connect(autocommit=True) as connection:
        for _ in range(5):
            connection.execute("SELECT pg_logical_emit_message(true, 'test', repeat('x', 20000000))")


@pytest.mark.usefixtures("binaries")
def test_a_full_disk_is_named_and_the_fleet_recovers_once_there_is_room(tmp_path, disk):
    sources = tmp_path / "transcripts"
    with FakeProvider(answer()) as provider, ScratchFleet(tmp_path, disk / "home", SUMMARIES="on") as fleet:
        summaries = {"chain": [provider.entry()], "intervalMinutes": 0.02}
        fleet.configure({"sources": [sources], "summaries": summaries, "fleet": {"sweepSeconds": 1, "leaseSeconds": 3}})
        with filled(disk):
            assert says_full(result := fleet.run("up", "--detach")), result.stderr
        fleet.up()
        wait_until(lambda: fleet.rows("SELECT 1 FROM jobs WHERE kind = 'plan' AND done > 0"), 120)
        leave_room_for_notes(fleet)

        with filled(disk) as fill:
            for _ in range(SESSIONS):
                parser_fix().write(sources)
            assert says_full(result := fleet.run("import")), result.stderr
            wait_until(lambda: fleet.rows("SELECT 1 FROM jobs WHERE note LIKE '%disk is full%'"), 120)

            with pytest.raises(psycopg.OperationalError, match=r"pg_wal.*No space left"):
                outgrow_the_log(fleet)
            fill()
            send(family(fleet.process("beat")), signal.SIGKILL)  # its restart cannot be recorded yet
            assert "is full" in fleet.problems()[0]
            assert says_full(result := fleet.run("import")), result.stderr

        def has_recovered():
            with suppress(psycopg.OperationalError):
                fleet.rows("UPDATE jobs SET due_at = now() WHERE result = 'error'")  # in place of waiting
                return fleet.rows("SELECT count(*) FROM fact_sightings") == [(SESSIONS,)] and not fleet.problems()

        wait_until(has_recovered, 240)
        assert fleet.rows("SELECT count(*) FROM archive_messages") == [(8 * SESSIONS,)]
        assert len(provider.requests) == SESSIONS


def test_a_file_that_cannot_be_written_for_want_of_room_brings_no_job_nearer_to_parking(archive):
    def write(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with archive.engine.begin() as connection:
        jobs.enqueue(connection, JobKind.SUMMARIZE, ["a"])
    run_jobs(archive, JobKind.SUMMARIZE, ["a"], write)

    assert rows("SELECT crashes, note LIKE '%disk is full%' FROM jobs") == [(0, True)]
