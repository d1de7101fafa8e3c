"""Runs a program to its end or to a deadline, and leaves nothing of it running."""

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from backbrief.llm.provider import CallError, Usage
from backbrief.schemas.llm import Result

MOST_OUTPUT_BYTES = 4 << 20

_POLL_SECONDS = 0.05
_WARDEN = "import os, sys; os.read(0, 1); os.killpg(int(sys.argv[1]), 9)"


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str


def run(arguments: Sequence[str], prompt: str, folder: Path, environ: Mapping[str, str], seconds: float) -> Finished:
    # A file with no name: a program that reads none of its input cannot block the writing of it.
    with TemporaryFile() as stdin:
        stdin.write(prompt.encode(errors="replace"))
        stdin.seek(0)
        process = _start(arguments, stdin, folder, environ)
    with process:
        try:
            with _ending_with_us(process.pid):
                stdout, stderr = _collect(process, seconds)
        finally:
            _end_group(process)
    return Finished(process.returncode, stdout.decode("utf-8-sig", "replace"), stderr.decode(errors="replace"))


def _start(
    arguments: Sequence[str], stdin: IO[bytes], folder: Path, environ: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            arguments, stdin=stdin, stdout=pipe, stderr=pipe, cwd=folder, env=environ, start_new_session=True
        )
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise CallError(Result.ERROR, f"it could not be started ({reason})", outage=True) from None


@contextmanager
def _ending_with_us(group: int) -> Iterator[None]:
    """Ends the process group if this worker is killed: its pipe to a warden closes, and the warden ends the group."""
    command, nowhere = [sys.executable, "-I", "-S", "-c", _WARDEN, str(group)], subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
    ) as warden:
        try:
            yield
        finally:
            warden.kill()


def _collect(process: subprocess.Popen[bytes], seconds: float) -> tuple[bytearray, bytearray]:
    deadline, outputs = time.monotonic() + seconds, (bytearray(), bytearray())
    with selectors.DefaultSelector() as selector:
        for pipe, output in zip(filter(None, (process.stdout, process.stderr)), outputs, strict=True):
            selector.register(pipe, selectors.EVENT_READ, output)
        while time.monotonic() < deadline:
            # The end of the pipes is not waited for: a helper that the program left behind may hold them open.
            has_ended = process.poll() is not None
            ready = selector.select(0 if has_ended else _POLL_SECONDS)
            if has_ended and not ready:
                return outputs
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            if max(map(len, outputs)) > MOST_OUTPUT_BYTES:
                raise CallError(Result.ERROR, f"it printed more than {MOST_OUTPUT_BYTES >> 20} MiB", usage=Usage())
    raise CallError(Result.TIMEOUT, f"no answer within {seconds:g} s", outage=True, usage=Usage())


def _end_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS raises the second for a group that has ended
        os.killpg(process.pid, signal.SIGKILL)
