"""From a session-end hook to its model call, during a backfill: `python -m benchmarks.speed.hook_to_call CORPUS`.

The clock runs from the start of the installed hook's command until the provider has the request. It includes the second
for which a transcript must be still. Meanwhile the corpus is being imported, and old sessions keep the four summary
slots busy. A run counts only if both are still so after it. The provider has room for another call.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import psutil

from backbrief.client.hook_settings import hook_command
from backbrief.settings import CONFIG_NAME, Config, Settings
from benchmarks.scratch_archive import ScratchArchive, scratch_archive
from benchmarks.speed.backfill import EVER_HOURS, add_corpus, cited_answer, owed, query, summaries_config, wait_until
from tests.support.archive import parser_fix
from tests.support.claude_code import Transcript
from tests.support.hooks import session_end
from tests.support.provider import FakeProvider, Request, Slow

SLOTS = 4
MOST_SECONDS = 2
_OLD_SESSIONS = 200


def ended_session(folder: Path, mark: str) -> bytes:
    """Thirty steps with some output, written just now. Returns the hook's event."""
    transcript = Transcript(start=datetime.now(UTC) - timedelta(minutes=6)).prompt(f"Look into {mark}")
    for step in range(15):
        transcript.edit(f"part_{step}.py").shell(f"make part_{step}", f"compiling part {step}\n" * 200)
    return json.dumps(session_end(transcript, transcript.reply("Done.").write(folder))).encode()


def seconds_to_call(archive: ScratchArchive, arrivals: list[tuple[float, str]]) -> float:
    mark = uuid4().hex[:12]
    command = hook_command(Settings(archive.home, archive.home / CONFIG_NAME, Config()))
    event = ended_session(archive.home / "today", mark)
    fired = time.monotonic()
    subprocess.run(command, shell=True, input=event, env={"HOME": str(archive.home)}, check=True)
    wait_until(lambda: any(mark in text for _, text in arrivals), 120, every=0.1)
    return next(at for at, text in arrivals if mark in text) - fired


def sessions_in(archive: ScratchArchive) -> int:
    return query(archive, "SELECT count(*) FROM archive_sessions")[0][0]


def end_with_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for process in (*psutil.Process(pid).children(recursive=True), psutil.Process(pid)):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def measure(archive: ScratchArchive, corpus: Path, arrivals: list[tuple[float, str]], runs: int) -> list[float]:
    for _ in range(_OLD_SESSIONS):
        parser_fix(hours_ago=100).write(archive.home / "old")
    archive.run("import", archive.home / "old")
    archive.run("summarize", "--since", EVER_HOURS, "--limit", _OLD_SESSIONS, "--no-wait")
    times: list[float] = []
    with archive.start("import", corpus) as importing:
        wait_until(lambda: sessions_in(archive) > _OLD_SESSIONS, 120, every=0.1)
        while len(times) < runs:
            seconds = seconds_to_call(archive, arrivals)
            if importing.poll() is not None or owed(archive, "summarize") <= SLOTS:
                break
            times.append(seconds)
        end_with_children(importing.pid)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add_corpus(parser)
    parser.add_argument("--runs", type=int, default=8, help="at most: fewer if the import ends first")
    parser.add_argument("--latency", type=float, default=5, help="the provider's, in seconds")
    arguments = parser.parse_args()
    arrivals: list[tuple[float, str]] = []

    def note(request: Request) -> Slow:
        arrivals.append((time.monotonic(), request.user))
        # An ended session is answered at once, so that the next can end while the import lasts.
        return Slow(0 if "Look into" in request.user else arguments.latency, cited_answer)

    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with FakeProvider(note) as provider:
        config = summaries_config(provider, SLOTS)
        config["summaries"]["chain"][0]["maxConcurrent"] = 2 * SLOTS  # as a hosted provider, which has room
        with scratch_archive(config, SUMMARIES="on") as archive:
            times = measure(archive, arguments.corpus, arrivals, arguments.runs)
    if len(times) < 3:
        sys.exit(f"The backfill lasted for only {len(times)} runs. Give a larger corpus.")
    print(f"{len(times)} runs: median {statistics.median(times):.2f} s, worst {max(times):.2f} s", end=" ")
    print(f"(target: under {MOST_SECONDS})")
    sys.exit(0 if max(times) < MOST_SECONDS else 1)


if __name__ == "__main__":
    main()
