"""OpenClaw: Pi's entries, in a file for each session or in a database for each agent."""

import os
from collections.abc import Iterator
from pathlib import Path

from backbrief.harnesses.base import Harness
from backbrief.harnesses.files import Sample, read_records
from backbrief.harnesses.openclaw import database
from backbrief.harnesses.openclaw.dialect import session_items
from backbrief.harnesses.pi.entries import header_of, id_in_name
from backbrief.harnesses.pi.signs import has_entries, is_openclaws
from backbrief.harnesses.sqlite import has_columns, wal_companion
from backbrief.schemas.event import Cursor, Item


def _usual_places() -> list[Path]:
    agents = Path(os.environ.get("OPENCLAW_STATE_DIR") or "~/.openclaw").expanduser() / "agents"
    return sorted([*agents.glob("*/sessions"), *agents.glob("*/agent/openclaw-agent.sqlite")])


def _recognises(sample: Sample) -> bool:
    return has_columns(sample, database.COLUMNS) or (has_entries(sample) and is_openclaws(sample))


def _is_side_file(path: Path) -> bool:
    """Whether a file is the index of an agent's sessions, or a trace or checkpoint that repeats one."""
    is_repeat = path.name.endswith((".trajectory.jsonl", ".trajectory-path.json")) or ".checkpoint." in path.name
    return (is_repeat or path.name == "sessions.json") and path.match("agents/*/sessions/*")


def _read(path: Path, cursor: Cursor) -> Iterator[Item]:
    sample = Sample(path)
    if sample.is_sqlite:
        yield from database.read(path)
    elif sample.records:
        header = header_of(sample.records)
        yield from session_items(header, id_in_name(path.name), read_records(path, cursor), cursor.state)


HARNESS = Harness(
    name="openclaw",
    version=2,
    usual_places=_usual_places,
    recognises=_recognises,
    read=_read,
    companions=wal_companion,
    is_side_file=_is_side_file,
)
