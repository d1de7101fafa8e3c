"""What `up` is running in a home, kept on disk for `status`, `down` and the next `up`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from backbrief.core.atomic_write import write_atomically
from backbrief.local.home import run_folder
from backbrief.local.processes import ProcessRecord
from backbrief.settings import Settings


@dataclass(frozen=True)
class ProcessState:
    name: str
    pid: int
    alive: bool


@dataclass(frozen=True)
class FleetState:
    supervisor: ProcessRecord
    children: list[ProcessRecord]
    ready: bool


def running_processes(settings: Settings) -> list[ProcessState]:
    """Lists the children of this home's `up`, if it runs. One that is not alive is waiting to be restarted."""
    state = running_fleet(settings.home)
    return [ProcessState(child.name, child.pid, bool(child.find())) for child in state.children] if state else []


def running_fleet(home: Path) -> FleetState | None:
    state = read_state(home)
    return state if state and state.supervisor.find() else None


def read_state(home: Path) -> FleetState | None:
    try:
        saved = json.loads(_path(home).read_bytes())
    except (FileNotFoundError, ValueError):  # a power cut can leave it empty, and leaves no process either
        return None
    if saved["folder"] != run_folder(home).stat().st_ino:
        return None  # this home is a copy, and the processes are the original's
    return FleetState(
        ProcessRecord(**saved["supervisor"]), [ProcessRecord(**child) for child in saved["children"]], saved["ready"]
    )


def write_state(home: Path, state: FleetState) -> None:
    write_atomically(_path(home), json.dumps(asdict(state) | {"folder": run_folder(home).stat().st_ino}, indent=2))


def remove_state(home: Path) -> None:
    _path(home).unlink(missing_ok=True)


def _path(home: Path) -> Path:
    return run_folder(home) / "fleet.json"
