"""A real `backbrief up`, in the test's scratch home."""

import os
import signal
from pathlib import Path

import httpx
import psutil

from backbrief.local.addresses import flower_url
from backbrief.local.flower import FLOWER_USER, flower_password
from backbrief.local.roles import ROLES
from backbrief.local.state import running_fleet, running_processes
from backbrief.settings import load_settings
from tests.support.cli import backbrief, free_port


class Fleet:
    """With the `archive` fixture it uses that database and broker. Without, it starts servers of its own."""

    def __init__(self, configure):
        configure({role.name: {"port": free_port()} for role in ROLES if role.listens})
        self._homes = {os.environ["BACKBRIEF_HOME"]}

    def up(self, *args, env=None):
        self._homes.add((env or {}).get("BACKBRIEF_HOME", os.environ["BACKBRIEF_HOME"]))
        result = backbrief("up", "--detach", *args, env=env, timeout=300)
        assert result.returncode == 0, result.stderr
        return result

    def down(self):
        for result in [backbrief("down", env={"BACKBRIEF_HOME": home}) for home in self._homes]:
            assert result.returncode == 0, result.stderr

    def pids(self):
        """Of the live processes, by name."""
        return {process.name: process.pid for process in running_processes(load_settings()) if process.alive}

    def kill(self, name):
        """The process and its pool, with no chance to clean up."""
        os.killpg(self.pids()[name], signal.SIGKILL)

    def log(self, name):
        return (load_settings().home / "logs" / f"{name}.log").read_text()


def flower_api(path, method="GET", **request):
    settings = load_settings()
    login = (FLOWER_USER, flower_password(settings))
    return (
        httpx.request(method, flower_url(settings) + path, auth=login, timeout=30, **request).raise_for_status().json()
    )


def process_tree(home):
    """The supervisor first, then everything below it."""
    supervisor = psutil.Process(running_fleet(Path(home)).supervisor.pid)
    return [supervisor, *supervisor.children(recursive=True)]


def survivors(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]
