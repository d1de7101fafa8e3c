"""What `backbrief run` adds to a command: at its start, to a keystroke's echo, and to a flood of output.

    python -m benchmarks.speed.run_overhead

It uses a scratch data folder with no archive, so the observer renders and redacts, and fails to send.
"""

import os
import pty
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_RUN = (sys.executable, "-m", "backbrief", "run", "--")
_FLOOD_BYTES = 5_000_000
_ROUNDS = 5


@contextmanager
def _terminal(command: Sequence[str]) -> Iterator[int]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        pid, master = pty.fork()
        if not pid:
            os.execvpe(command[0], list(command), {"PATH": os.defpath, "HOME": home, "BACKBRIEF_HOME": home})
        yield master
        os.close(master)
        os.waitpid(pid, 0)


def _start_ms(prefix: Sequence[str]) -> float:
    started = time.perf_counter()
    with _terminal([*prefix, "echo", "up"]) as master:
        os.read(master, 100)
        return (time.perf_counter() - started) * 1000


def _echo_ms(prefix: Sequence[str]) -> float:
    times = []
    with _terminal([*prefix, "sh", "-c", "stty raw -echo; printf up; exec cat"]) as master:
        os.read(master, 100)
        for _ in range(100):
            time.sleep(0.01)
            started = time.perf_counter()
            os.write(master, b"x")
            os.read(master, 100)
            times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)


def _flood_mb_per_s(prefix: Sequence[str]) -> float:
    with _terminal([*prefix, "yes", "a line of build output, about as long as most of them are"]) as master:
        size, started = len(os.read(master, 1 << 16)), time.perf_counter()
        while size < _FLOOD_BYTES:
            size += len(os.read(master, 1 << 16))
        return size / 1e6 / (time.perf_counter() - started)


def main() -> None:
    measures = {"First output (ms)": _start_ms, "Echo of a key (ms)": _echo_ms, "Flood (MB/s)": _flood_mb_per_s}
    print(f"{f'Median of {_ROUNDS}':<20}{'alone':>10}{'under run':>12}")
    for name, measure in measures.items():
        alone, wrapped = (statistics.median(measure(prefix) for _ in range(_ROUNDS)) for prefix in ((), _RUN))
        print(f"{name:<20}{alone:>10.2f}{wrapped:>12.2f}")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
