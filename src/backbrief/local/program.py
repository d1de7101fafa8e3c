"""A program that `up` keeps running, and how to start it."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str | Path]
    is_ready: Callable[[], bool] = lambda: True
    stop_signal: int = signal.SIGTERM
    server: bool = False
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    cwd: Path | None = None
    user: tuple[int, int] | None = None
    """The user and group to run as."""
    open_files: tuple[int, ...] = ()
    main: Callable[[], None] | None = None
    """Does in a fork what `command` does. Only for the first start: by a restart, the code on disk may be newer."""

    def start(self, output: IO[bytes] | int, stdin: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        """Starts it in a session of its own, so that Ctrl-C reaches only the supervisor, which stops all in order."""
        uid, gid = self.user or (None, None)
        return subprocess.Popen(
            self.command,
            stdin=stdin,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=self.env,
            cwd=self.cwd,
            user=uid,
            group=gid,
            extra_groups=[] if self.user else None,
            pass_fds=self.open_files,
            start_new_session=True,
            umask=0o077,
        )
