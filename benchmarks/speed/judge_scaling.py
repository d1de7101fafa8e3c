"""Scales the judge queue from 1 to 8 during an eval run, and compares the rates before and after.

    python -m benchmarks.speed.judge_scaling [--by scale|flower|worker] [--cases 200]

It starts a whole fleet in a scratch home. The judge is a loopback server that takes 1 s; the writer answers at once.
It exits 1 when the rate rises less than 7 times, or any case is not scored exactly once.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from backbrief.local.binaries import servers_folder
from tests.evals.cases import PARTS, case, marks, saved
from tests.support.archive import answer, column
from tests.support.cli import BACKBRIEF, backbrief, free_port
from tests.support.fleet import flower_api
from tests.support.provider import FakeProvider, Slow

SLOTS = 8
LEAST_GAIN = 7
SHARE_AT_ONE_SLOT = 0.15
RAMP_SECONDS = 10


@contextmanager
def scratch_fleet(writer: FakeProvider, judge: FakeProvider) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        home, servers = Path(folder), servers_folder()
        os.environ.clear()
        os.environ.update(HOME=folder, BACKBRIEF_HOME=folder, BACKBRIEF_SERVERS=str(servers), PATH=os.defpath)
        config = {
            "sources": [],
            "web": {"port": free_port()},
            "flower": {"port": free_port()},
            "fleet": {"concurrency": {"judge": 1}},
            "summaries": {"chain": [writer.entry(model="writer", maxConcurrent=2 * SLOTS)]},
            "judge": {"chain": [judge.entry(model="judge", maxConcurrent=2 * SLOTS)]},
        }
        (home / "backbrief.json").write_text(json.dumps(config))
        try:
            backbrief("up", "--detach", timeout=300).check_returncode()
            yield home
        finally:
            backbrief("down")


def add_capacity(way: str, stack: ExitStack) -> None:
    if way == "scale":
        backbrief("scale", "judge", SLOTS).check_returncode()
    elif way == "flower":
        [name] = [name for name in flower_api("/api/workers?refresh=1") if name.startswith("judge")]
        flower_api(f"/api/worker/pool/autoscale/{name}", "POST", data={"min": 0, "max": SLOTS})
    else:
        command = [*BACKBRIEF, "worker", "judge", "--concurrency", str(SLOTS - 1)]
        stack.callback(stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)).terminate)


def rate(ends: list[float]) -> float:
    return (len(ends) - 1) / (ends[-1] - ends[0])


def measure(way: str, size: int) -> bool:
    cases = [case(id=str(n), parts=[*PARTS, {"response": f"That was case {n}."}]) for n in range(size)]
    with ExitStack() as stack:
        writer, judge = (stack.enter_context(FakeProvider(step)) for step in (answer(), Slow(1, marks())))
        home = stack.enter_context(scratch_fleet(writer, judge))
        command = [*BACKBRIEF, "summarize-eval", "--golden", str(saved(home, *cases)), "--judge", "--json"]
        run = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        judge.wait_for(round(size * SHARE_AT_ONE_SLOT), timeout=size)
        asked = time.time()
        add_capacity(way, stack)
        while judge.most_in_flight < SLOTS and time.time() < asked + RAMP_SECONDS:
            time.sleep(0.02)
        full, at_once = time.time(), judge.most_in_flight
        report = json.loads(run.communicate()[0])
        ends = column("SELECT extract(epoch FROM scored_at)::float FROM eval_scores WHERE score IS NOT NULL ORDER BY 1")
        claims = column("SELECT token FROM jobs WHERE kind = 'eval'")
    before = rate([end for end in ends if end <= asked])
    # Against the clock, since cases that end in bursts would flatter a rate taken between two of them.
    after = sum(end > full for end in ends) / (ends[-1] - full)
    calls = Counter(request.user for request in judge.requests)
    once = len(ends) == len(calls) == report["totals"][0]["score"]["n"] == size and {*calls.values(), *claims} == {1}
    print(f"{size} cases, by {way}: {at_once} calls at once {full - asked:.1f} s after asking")
    print(f"{before:.2f} cases/s at 1 slot, {after:.2f} at {SLOTS}: {after / before:.2f} times")
    print(f"Each case was claimed, judged and scored once: {'yes' if once else 'NO'}")
    return once and after / before >= LEAST_GAIN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--by", choices=("scale", "flower", "worker"), default="scale")
    parser.add_argument("--cases", type=int, default=200)
    arguments = parser.parse_args()
    sys.exit(0 if measure(arguments.by, arguments.cases) else 1)


if __name__ == "__main__":
    main()
