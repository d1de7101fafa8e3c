"""The one-way line from `run` to its observer. The observer may be slow or dead, and `run` never waits for it."""

import os
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum

SIZE = struct.Struct("HH")

_HEADER = struct.Struct("<BI")
_MOST_BYTES = 128 << 10


class Frame(IntEnum):
    OUTPUT = 0
    RESIZE = 1  # rows and columns
    TYPED = 2  # with no content: a keystroke goes to the command alone
    SKIPPED = 3


class FrameBuffer:
    """A bounded queue that drops the oldest output: only the end of a flood is ever on the screen."""

    def __init__(self) -> None:
        self._frames: deque[tuple[Frame, bytes]] = deque()
        self._dropped: dict[Frame, bytes] = {}
        self._bytes = 0

    def add(self, kind: Frame, content: bytes = b"") -> None:
        self._frames.append((kind, content))
        self._bytes += len(content) + _HEADER.size
        while self._bytes > _MOST_BYTES:
            kind, content = self._frames.popleft()
            self._bytes -= len(content) + _HEADER.size
            self._dropped |= {Frame.SKIPPED: b""} if kind is Frame.OUTPUT else {kind: content}

    def take(self) -> list[tuple[Frame, bytes]]:
        frames = [*self._dropped.items(), *self._frames]
        self._frames, self._dropped, self._bytes = deque(), {}, 0
        return frames


class FeedWriter:
    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self.fd, self.pending, self._unsent = fd, FrameBuffer(), b""

    def flush(self) -> bool:
        """Writes what the pipe has room for. Returns whether it is worth waiting for more room."""
        self._unsent = self._unsent or b"".join(
            _HEADER.pack(kind, len(content)) + content for kind, content in self.pending.take()
        )
        if not self._unsent:
            return False
        try:
            with suppress(BlockingIOError):
                self._unsent = self._unsent[os.write(self.fd, self._unsent) :]
        except OSError:
            self._unsent = b""
            return False
        return True


def take_frames(buffer: bytearray) -> Iterator[tuple[Frame, bytes]]:
    """Removes the whole frames from the start of `buffer`."""
    while len(buffer) >= _HEADER.size:
        kind, length = _HEADER.unpack_from(buffer)
        if len(buffer) < (end := _HEADER.size + length):
            return
        yield Frame(kind), bytes(buffer[_HEADER.size : end])
        del buffer[:end]
