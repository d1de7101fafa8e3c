"""Memory and time for one very large transcript: `python -m benchmarks.speed.large_transcript [MEGABYTES]`."""

import json
import sys
from pathlib import Path

from benchmarks.scratch_archive import scratch_archive
from tests.support.claude_code import Transcript


def grow(path: Path, transcript: Transcript, turn: int) -> None:
    """One turn of five calls, about 75 kB, whose outputs differ from every other turn's."""
    transcript.records = []
    transcript.session_id = f"turn-{turn}"  # the builder derives its record ids from this
    transcript.prompt(f"Mend module {turn}")
    for part in range(3):
        transcript.read(f"src/module_{turn}_{part}.py", f"def step_{turn}_{part}(value): return value + 1\n" * 500)
    transcript.edit(f"src/module_{turn % 500}.py").shell("pytest -q", f"{turn + 1} passed in 0.2s")
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in transcript.reply("All tests pass.").records)


def main() -> None:
    megabytes = int(sys.argv[1]) if sys.argv[1:] else 1024
    with scratch_archive() as archive:
        path, transcript, turn = archive.home / "large.jsonl", Transcript(), 0
        path.touch()
        while path.stat().st_size < megabytes * 2**20:
            grow(path, transcript, turn := turn + 1)
        for label in (f"Import of {megabytes:,} MB", "One more turn"):
            run = archive.run("import", path, "--json")
            events = json.loads(run.stdout)["events_added"]
            print(f"{label}: {events:,} events, carded in {run.seconds:.1f} s; largest process {run.peak_mb:.0f} MB")
            grow(path, transcript, turn := turn + 1)


if __name__ == "__main__":
    main()
