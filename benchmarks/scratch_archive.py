"""A running fleet in a scratch home, which sees none of the machine's transcripts or keys."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from backbrief.local.binaries import servers_folder
from backbrief.local.ports import free_port
from backbrief.local.roles import ROLES
from backbrief.local.state import running_fleet


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float
    """The largest resident size that the command or any Python process of the fleet reached."""
    stdout: str


@dataclass(frozen=True)
class ScratchArchive:
    home: Path

    def start(self, *arguments: object, **variables: str) -> "subprocess.Popen[str]":
        env = {"HOME": str(self.home), "BACKBRIEF_HOME": str(self.home), "BACKBRIEF_SERVERS": str(servers_folder())}
        command = [sys.executable, "-m", "backbrief", *map(str, arguments)]
        return subprocess.Popen(command, env=env | {"PATH": os.defpath} | variables, stdout=subprocess.PIPE, text=True)

    def run(self, *arguments: object, **variables: str) -> Measured:
        began, peak = time.perf_counter(), 0
        with self.start(*arguments, **variables) as process:
            while True:
                try:
                    stdout, _ = process.communicate(timeout=0.5)
                    break
                except subprocess.TimeoutExpired:
                    peak = max(peak, self._largest_process(process.pid))
        if process.returncode:
            sys.exit(f"backbrief {arguments[0]} exited {process.returncode}")
        return Measured(time.perf_counter() - began, peak / 2**20, stdout)

    def _largest_process(self, pid: int) -> int:
        """Postgres is left out: its processes' sizes are mostly its shared cache, counted again for each."""
        fleet, sizes = running_fleet(self.home), [0]
        for root in (pid, fleet.supervisor.pid) if fleet else (pid,):
            with suppress(psutil.NoSuchProcess):
                for process in (psutil.Process(root), *psutil.Process(root).children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        sizes.append(0 if process.name() == "postgres" else process.memory_info().rss)
        return max(sizes)


@contextmanager
def scratch_archive(config: dict[str, Any] | None = None, **variables: str) -> Iterator[ScratchArchive]:
    with tempfile.TemporaryDirectory(prefix="backbrief-") as folder:
        archive = ScratchArchive(Path(folder))
        ports = {role.name: {"port": free_port("127.0.0.1")} for role in ROLES if role.listens}
        settings = {"sources": [], "summaries": {"chain": []}, **ports, **(config or {})}
        (archive.home / "backbrief.json").write_text(json.dumps(settings))
        try:
            archive.run("up", "--detach", **variables)
            yield archive
        finally:
            archive.run("down")
