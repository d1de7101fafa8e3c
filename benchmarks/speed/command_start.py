"""How long `--help` and `card FILE` take, from start to exit: `python -m benchmarks.speed.command_start [FILE]`.

With no file, the card is of an invented session of 200 steps. The first run, which compiles bytecode, is not counted.
"""

import argparse
import os
import resource
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scratch_archive import ScratchArchive
from tests.support.claude_code import Transcript

RUNS = 11
MOST_SECONDS = {"--help": 0.2, "card": 0.5}


def invented_session(folder: Path) -> Path:
    transcript = Transcript().prompt("Split the parser into modules")
    for step in range(100):
        transcript.edit(f"part_{step}.py").shell(f"pytest tests/test_{step}.py", "." * 2000 + "\n4 passed in 0.2s")
    return transcript.reply("The parser is split, and all tests pass.").write(folder)


def is_quick(archive: ScratchArchive, *arguments: object) -> bool:
    archive.run(*arguments)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    times = []
    for _ in range(RUNS):
        began = time.perf_counter()
        with archive.start(*arguments) as process:
            process.communicate()
        times.append(time.perf_counter() - began)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / RUNS
    median, limit = statistics.median(times), MOST_SECONDS[str(arguments[0])]
    print(f"{arguments[0]:6} median {median:.2f} s (target: under {limit}), slowest {max(times):.2f}, CPU {cpu:.2f}")
    return median < limit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", nargs="?", type=Path, help="a transcript")
    given = parser.parse_args().file
    print(f"{RUNS} runs each, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with TemporaryDirectory() as folder:
        archive = ScratchArchive(Path(folder))
        held = [is_quick(archive, "--help"), is_quick(archive, "card", given or invented_session(archive.home))]
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
