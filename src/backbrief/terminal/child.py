"""Starts the command so that it finds what it would have found without us."""

import fcntl
import os
import signal
import struct
import termios
import tty
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from backbrief.terminal.keyboard import Keyboard

_NUMBER = struct.Struct("i")


@dataclass(frozen=True)
class Child:
    pid: int
    output: int
    """Where we read what it prints and, with a keyboard, write what is typed."""
    keyboard: Keyboard | None = None
    """Without one it shares our process group and our stdin."""
    leader: int | None = None
    reports: int | None = None

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(self.pid, number)

    def send_to_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)


def start(command: Sequence[str]) -> Child:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # were it ignored, the exit status would be thrown away
    return _start_in_terminal(command) if os.isatty(0) and os.isatty(1) else _start_tapped(command)


def read_report(fd: int) -> int | None:
    """Reads the session leader's next report, or returns None once it is gone."""
    data = os.read(fd, _NUMBER.size)
    return int(_NUMBER.unpack(data)[0]) if data else None


def copy_size(terminal: int) -> bytes:
    """Gives the command's terminal the size of ours, and returns the rows and columns."""
    with suppress(OSError):
        size = fcntl.ioctl(1, termios.TIOCGWINSZ, bytes(8))
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, size)
        return size[:4]
    return bytes(4)


def _start_tapped(command: Sequence[str]) -> Child:
    """Starts a command in a pipeline. Only its output passes through us, as a terminal only if ours is one."""
    ours, theirs = os.openpty() if os.isatty(1) else os.pipe()
    if os.isatty(theirs):
        tty.setraw(theirs)
        copy_size(theirs)
    if not (pid := os.fork()):
        _become(command, theirs, _outputs())
    os.close(theirs)
    return Child(pid, ours)


def _start_in_terminal(command: Sequence[str]) -> Child:
    keyboard, (master, slave), (reports, reporter) = Keyboard(0), os.openpty(), os.pipe()
    termios.tcsetattr(slave, termios.TCSANOW, keyboard.modes)
    copy_size(slave)
    if not (leader := os.fork()):
        try:
            os.close(master)
            os.close(reports)
            _lead(command, keyboard, slave, reporter)
        finally:
            os._exit(0)
    os.close(slave)
    os.close(reporter)
    if (pid := read_report(reports)) is None:
        raise OSError("The pseudo-terminal could not be set up.")
    return Child(pid, master, keyboard, leader, reports)


def _lead(command: Sequence[str], keyboard: Keyboard, slave: int, reporter: int) -> None:
    """Stands in for the shell. Were the command to lead the session itself, the kernel would ignore Ctrl-Z."""
    relay = os.getppid()
    os.setsid()
    fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
    on_background_write = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    if not (pid := os.fork()):
        os.setpgid(0, 0)
        os.tcsetpgrp(slave, os.getpid())
        signal.signal(signal.SIGTTOU, on_background_write)
        _become(command, slave, (0, *_outputs()))
    with suppress(OSError):  # whichever of the two comes first
        os.setpgid(pid, pid)

    def hang_up(*_: object) -> None:
        keyboard.rescue()
        for number in (signal.SIGHUP, signal.SIGCONT):
            Child(pid, slave).send_to_group(number)

    signal.signal(signal.SIGHUP, hang_up)
    os.write(reporter, _NUMBER.pack(pid))
    while True:
        status = os.waitpid(pid, os.WUNTRACED | os.WCONTINUED)[1]
        if os.WIFCONTINUED(status):
            os.kill(relay, signal.SIGCONT)  # someone else may have stopped and continued it
            continue
        os.write(reporter, _NUMBER.pack(status))
        if not os.WIFSTOPPED(status):
            break
    # Or our exit would hang up on what the command has left running.
    os.tcsetpgrp(slave, os.getpgrp())


def _outputs() -> tuple[int, ...]:
    """Lists the descriptors that pass through us. A stderr that goes elsewhere is left alone."""
    with suppress(OSError):
        if os.path.sameopenfile(1, 2):
            return (1, 2)
    return (1,)


def _become(command: Sequence[str], fd: int, streams: Sequence[int]) -> NoReturn:
    code = 126
    try:
        for stream in streams:
            os.dup2(fd, stream)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
            signal.signal(number, signal.SIG_DFL)
        os.execvp(command[0], list(command))
    except OSError as error:
        code = 127 if isinstance(error, FileNotFoundError) else 126
        os.write(2, os.fsencode(f"backbrief run: cannot run {command[0]!r}: {error.strerror}\n"))
    finally:
        os._exit(code)
