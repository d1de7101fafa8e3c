"""The person's own terminal: its modes, and which of its bytes are keystrokes."""

import os
import re
import termios
import tty
from contextlib import suppress

# What a terminal says by itself: answers to a program's queries, changes of focus, and the mouse.
_NOT_TYPED = re.compile(
    rb"\x1b(?:\[(?:[?>=][0-9;]*\$?[a-z]|[0-9;]*(?:\$y|[Rnt])|[IO]|<[0-9;]*[Mm]|M...)"
    rb"|[\]P_][^\x07\x1b]*(?:\x07|\x1b\\))",
    re.DOTALL,
)


def has_keystroke(data: bytes) -> bool:
    return bool(_NOT_TYPED.sub(b"", data))


def is_foreground(fd: int) -> bool:
    """Whether we may use the terminal. One that is not our controlling terminal has no background."""
    try:
        return os.tcgetpgrp(fd) in (os.getpgrp(), 0)
    except OSError:
        return True


class Keyboard:
    def __init__(self, fd: int) -> None:
        self.fd, self.is_raw = fd, False
        self.modes = termios.tcgetattr(fd)

    def take(self) -> None:
        """Makes it raw, unless it is the shell's for now. What was typed ahead is kept."""
        if is_foreground(self.fd):
            with suppress(termios.error):
                if not self.is_raw:
                    self.modes = termios.tcgetattr(self.fd)
                tty.setraw(self.fd, termios.TCSADRAIN)
                self.is_raw = True

    def give_back(self) -> None:
        if self.is_raw and is_foreground(self.fd):
            with suppress(termios.error):
                termios.tcsetattr(self.fd, termios.TCSADRAIN, self.modes)
        self.is_raw = False

    def rescue(self) -> None:
        """Restores the modes after the process that took the terminal has died. A shell's own modes keep ISIG."""
        with suppress(termios.error):
            if not termios.tcgetattr(self.fd)[tty.LFLAG] & termios.ISIG:
                termios.tcsetattr(self.fd, termios.TCSANOW, self.modes)
