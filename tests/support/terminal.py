"""A person's terminal: a real pseudo-terminal that a test types into and reads."""

import os
import select
import subprocess
import sys
import termios
import time
from contextlib import suppress

from tests.support.cli import environment

PATIENCE = 120
"""Seconds to wait for what should come at once. Only a failing test, or a very busy machine, waits that long."""

_LOGIN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, *command, rows=24, columns=80, env=None, cwd=None):
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)
        self.resize(rows, columns)
        self.first_modes = self.modes()
        self.output, self._read_to = b"", 0
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", _LOGIN, *map(str, command)],
            stdin=self.slave,
            env=environment({"TERM": "xterm", "PS1": "$ ", **(env or {})}),
            cwd=cwd,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        os.close(self.slave)
        self.process.kill()
        self.process.wait()

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
        self.master = None

    def modes(self):
        return termios.tcgetattr(self.slave)

    def is_raw(self):
        return not self.modes()[3] & termios.ISIG

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, text):
        data = text.encode()
        while data:
            with suppress(BlockingIOError):
                data = data[os.write(self.master, data) :]
            self.read(0.01 if data else 0)

    def read(self, seconds=0.05):
        while select.select([self.master], [], [], seconds)[0]:
            self.output += os.read(self.master, 1 << 16)
            seconds = 0

    def expect(self, text, timeout=PATIENCE):
        """Waits for `text` to follow what was last expected."""
        deadline = time.monotonic() + timeout
        while (found := self.output.find(text.encode(), self._read_to)) < 0:
            assert time.monotonic() < deadline, f"no {text!r} in {self.output[-2000:]!r}"
            self.read()
        self._read_to = found + len(text.encode())

    def wait(self, timeout=PATIENCE):
        deadline = time.monotonic() + timeout
        while self.process.poll() is None:
            assert time.monotonic() < deadline, f"still running after {self.output[-2000:]!r}"
            self.read()
        self.read(0)
        return self.process.returncode
