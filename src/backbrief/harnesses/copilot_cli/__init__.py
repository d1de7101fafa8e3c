"""GitHub Copilot CLI: an event log a session, appended to except by a rewind, which cuts it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from backbrief.harnesses.base import Harness
from backbrief.harnesses.copilot_cli.log import CopilotLog
from backbrief.harnesses.copilot_cli.usage import TokenTotals
from backbrief.harnesses.cursor_state import as_id, bind_state
from backbrief.harnesses.files import Record, Sample, read_records
from backbrief.harnesses.values import as_record
from backbrief.schemas.event import Cursor, Item, PassedOver, SessionInfo

_LOG_NAME = "events.jsonl"
_IN_SESSION_FOLDER = re.compile(r"/session-state/[0-9a-f-]{36}/(.+)")


def _usual_places() -> list[Path]:
    return [Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot") / "session-state"]


def _recognises(sample: Sample) -> bool:
    # Copilot Chat in VS Code writes the same envelope around other tools and results.
    return not any("vscodeVersion" in as_record(record.get("data")) for record in sample.records) and any(
        isinstance(record.get("data"), dict) and (record.get("type") == "session.start" or _is_message(record))
        for record in sample.records
    )


def _is_message(record: Record) -> bool:
    return record.get("type") in ("user.message", "assistant.message") and "parentId" in record


def _is_side_file(path: Path) -> bool:
    """Whether a file is one of those beside a session's log: its plan, checkpoints, snapshots and working files."""
    inside = _IN_SESSION_FOLDER.search(path.as_posix())
    return inside is not None and inside[1] != _LOG_NAME


def _read(path: Path, cursor: Cursor) -> Iterator[Item]:
    if "session" not in cursor.state:
        if not (records := Sample(path).records):
            return
        start = next((as_record(r.get("data")) for r in records if r.get("type") == "session.start"), {})
        named_by_place = path.absolute().parent.name if path.name == _LOG_NAME else path.stem
        cursor.state["session"] = as_id(start.get("sessionId")) or as_id(named_by_place)
    session_id = str(cursor.state["session"])
    yield SessionInfo(native_id=session_id)
    totals = bind_state(TokenTotals, cursor, "totals")
    log = CopilotLog(session_id, cursor.state, totals)
    for record in read_records(path, cursor):
        yield from [record] if isinstance(record, PassedOver) else log.items(record)
        if isinstance(record, dict) and record.get("type") == "session.shutdown":
            yield from totals.usage_calls(path, session_id)
    yield from totals.usage_calls(path, session_id)


HARNESS = Harness(
    name="copilot-cli",
    version=4,
    usual_places=_usual_places,
    recognises=_recognises,
    read=_read,
    is_side_file=_is_side_file,
)
