import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace

import psutil
import pytest

from backbrief.local import logs
from backbrief.local.fleet import stop_fleet
from backbrief.local.forks import CAN_FORK
from backbrief.local.home import log_path, prepare_home
from backbrief.local.processes import ProcessRecord, end, start_time
from backbrief.local.program import Program
from backbrief.local.state import FleetState, running_processes, write_state
from backbrief.local.supervisor import StopRequestedError, Supervisor, restart_pause
from backbrief.schemas.errors import BackbriefError
from backbrief.settings import load_settings
from tests.support.cli import wait_until
from tests.support.fleet import survivors


@pytest.fixture
def home():
    prepare_home(load_settings().home)
    return load_settings().home


@pytest.fixture
def supervisor(home):
    started = Supervisor(home, print)
    yield started
    started.stop()


@pytest.fixture
def sleeper():
    with Program("sleeper", ["sleep", "60"]).start(subprocess.DEVNULL) as process:
        yield ProcessRecord("sleeper", process.pid, start_time(process.pid), "mark")
        process.kill()


@contextmanager
def _watching(supervisor):
    def watch():
        with suppress(StopRequestedError):
            supervisor.watch()

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        supervisor.stop_requests = 1
        thread.join()


def test_a_killed_process_is_restarted_and_its_orphans_are_ended(supervisor):
    supervisor.start([Program("parent", ["sh", "-c", "sleep 60 & wait"])])
    (first,) = running_processes(load_settings())
    orphans = wait_until(psutil.Process(first.pid).children)
    with _watching(supervisor):
        os.kill(first.pid, signal.SIGKILL)
        wait_until(lambda: any(now.alive and now.pid != first.pid for now in running_processes(load_settings())))
    assert survivors(orphans) == []


def test_the_pause_before_a_restart_doubles_up_to_half_a_minute():
    assert [restart_pause(deaths) for deaths in (0, 1, 2, 3, 6, 5000)] == [0.5, 1, 2, 4, 30, 30]


def test_a_process_that_dies_at_the_start_is_an_error_with_its_last_words(supervisor):
    with pytest.raises(BackbriefError, match=r"(?s)broken did not start.*no such table"):
        supervisor.start([Program("broken", ["sh", "-c", "echo no such table; exit 3"], lambda: False)])


def test_supervision_ends_when_the_home_is_deleted(supervisor, home):
    shutil.rmtree(home)
    with pytest.raises(BackbriefError, match="moved or deleted"):
        supervisor.watch()


def test_a_process_that_ignores_the_request_to_stop_is_killed():
    with Program("deaf", ["sh", "-c", "trap '' TERM; sleep 60 & wait"]).start(subprocess.DEVNULL) as process:
        children = wait_until(psutil.Process(process.pid).children)
        end([ProcessRecord("deaf", process.pid, start_time(process.pid))], grace=0.1)
    assert (process.returncode, survivors(children)) == (-signal.SIGKILL, [])


def test_down_spares_a_process_that_only_has_a_recorded_pid(home, sleeper):
    earlier_owner = replace(sleeper, started=sleeper.started - 60)
    write_state(home, FleetState(earlier_owner, [earlier_owner], ready=True))
    assert running_processes(load_settings()) == []
    assert not stop_fleet(home)
    assert sleeper.find()


def test_down_in_a_copy_of_a_home_spares_the_original_but_follows_a_move(home, sleeper, tmp_path):
    write_state(home, FleetState(replace(sleeper, started=0), [sleeper], ready=True))
    assert not stop_fleet(shutil.copytree(home, tmp_path / "copy"))
    assert sleeper.find()
    assert stop_fleet(home.rename(tmp_path / "moved"))
    assert not sleeper.find()


def test_a_full_log_is_rotated_under_its_writer_and_two_older_ones_are_kept(home):
    log = log_path(home, "chatty")
    with log.open("ab", buffering=0) as writer:
        for letter in b"abc":
            writer.write(bytes([letter]) * 10_000_000)
            logs.rotate(log)
        writer.write(b"d")
        logs.rotate(log)
    firsts = {path.name: path.read_bytes()[:2] for path in log.parent.iterdir()}
    assert firsts == {"chatty.log": b"d", "chatty.log.1": b"cc", "chatty.log.2": b"bb"}


def _forking_role():
    """As a worker does: its child has no environment of its own by which the system would know it."""
    print(f"in {os.getcwd()} as {os.environ['ROLE']}", file=sys.__stdout__, flush=True)  # noqa: PTH109
    os.fork()
    time.sleep(60)


@pytest.mark.skipif(not CAN_FORK, reason="only Linux forks its roles")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_role_stands_alone_loses_its_orphans_and_is_restarted_by_its_command(supervisor, home):
    with (home / "lock").open("w") as lock:
        supervisor.start([Program("role", ["sleep", "60"], env={"ROLE": "a fork"}, cwd=home, main=_forking_role)])
        first = psutil.Process(running_processes(load_settings())[0].pid)
        orphans = wait_until(first.children)
        assert lock.name not in [file.path for file in first.open_files()]
    assert (first.name(), os.getsid(first.pid)) == ("bb-role", first.pid)
    assert log_path(home, "role").read_text() == f"in {home} as a fork\n"
    with _watching(supervisor):
        first.kill()
        (second,) = wait_until(lambda: [now for now in running_processes(load_settings()) if now.pid != first.pid])
    assert (psutil.Process(second.pid).name(), survivors(orphans)) == ("sleep", [])
