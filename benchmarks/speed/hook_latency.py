"""How long Claude Code waits for the hook, with the archive down: `python -m benchmarks.speed.hook_latency`."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from backbrief.client.hook_settings import hook_command
from backbrief.client.spool import Spool
from backbrief.settings import CONFIG_NAME, Config, Settings

RUNS = 20
LIMIT_MS = 300


def events() -> dict[str, dict[str, object]]:
    common = {"session_id": "benchmark", "cwd": "/srv/shop"}
    used = {**common, "hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "make"}}
    return {
        "SessionEnd": {**common, "hook_event_name": "SessionEnd"},
        "PostToolUse, 1 kB": {**used, "tool_response": {"stdout": "compiling\n" * 100}},
        "PostToolUse, 5 MB": {**used, "tool_response": {"stdout": "compiling\n" * 500_000}},
    }


def measure(home: Path, event: bytes) -> list[float]:
    """Each run starts once the one before is spooled, while its deliverer is still at work, as in a busy session."""
    command = hook_command(Settings(home, home / CONFIG_NAME, Config()))
    times = []
    for run in range(1, RUNS + 1):
        start = time.perf_counter()
        subprocess.run(command, shell=True, input=event, env={"HOME": str(home)}, capture_output=True, check=True)
        times.append((time.perf_counter() - start) * 1000)
        while len(list(home.glob("spool/*.json"))) < run:
            if time.perf_counter() - start > 60:
                sys.exit("The hook spooled nothing.")
            time.sleep(0.02)
    return times


def await_deliverers(home: Path) -> None:
    while True:
        time.sleep(0.2)
        with Spool(home).delivery_lock() as is_last:
            if is_last:
                return


def main() -> None:
    print(f"{RUNS} runs each, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    slowest = 0.0
    for name, event in events().items():
        with tempfile.TemporaryDirectory() as folder:
            times = measure(Path(folder), json.dumps(event).encode())
            await_deliverers(Path(folder))
        print(f"{name:20} median {statistics.median(times):4.0f} ms, slowest {max(times):4.0f} ms")
        slowest = max(slowest, *times)
    sys.exit(f"Over the limit of {LIMIT_MS} ms." if slowest > LIMIT_MS else 0)


if __name__ == "__main__":
    main()
