"""Reads what `claude -p --output-format stream-json` prints, or the same records as one JSON array."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from backbrief.harnesses.claude_code.records import DialogueState, RecordReader
from backbrief.harnesses.claude_code.relayed import subagent_ending
from backbrief.harnesses.claude_code.usage import ResponseTracker
from backbrief.harnesses.cursor_state import as_id
from backbrief.harnesses.files import Record, Sample, read_records
from backbrief.harnesses.notices import notice
from backbrief.harnesses.values import as_count, as_name, as_record, as_text, as_time
from backbrief.schemas.event import OUTPUT_LOG, Cursor, Event, Item, Kind, Notice, PassedOver, SessionInfo, UsageCall

_LIMITS = ("error_max_turns", "error_max_budget_usd")


def is_init(record: Record) -> bool:
    """Whether a record opens a run. Other programs print this format too, but not these fields."""
    is_claudes = "claude_code_version" in record or record.keys() >= {"apiKeySource", "mcp_servers"}
    return is_claudes and record.get("subtype") == "init" and "session_id" in record


def is_array(sample: Sample) -> bool:
    """Whether a file is a run that was saved as an array, as `--output-format json --verbose` prints it."""
    return any(map(is_init, sample.array))


def read(path: Path, records: Iterable[Record | PassedOver] | None = None) -> Iterator[Item]:
    """Reads the whole log each time: only a run's last record has its count of output tokens."""
    sessions: dict[tuple[str, str], _LoggedSession] = {}
    passed_over = []
    for record in read_records(path, Cursor()) if records is None else records:
        if isinstance(record, PassedOver):
            passed_over.append(record)
        elif session_id := as_id(record.get("session_id")):
            key = (session_id, as_id(record.get("parent_tool_use_id")))
            if key not in sessions:
                sessions[key] = _LoggedSession(path, session_id)
            sessions[key].add(record)
    closed_at = as_time(path.stat().st_mtime)
    for (session_id, call_id), session in sessions.items():
        if not session.events:
            continue
        main = sessions.get((session_id, ""), session)
        info = replace(main.info, closed_at=closed_at)
        if call_id:
            info.native_id = main.link_subagent(call_id, session)
            info.scope, info.parent_native_id, info.subagent = session_id, session_id, True
        yield info
        yield from session.events
        yield from session.calls.values()
        yield from passed_over
        passed_over = []


class _LoggedSession:
    """Gathers the records of a session, or of one of its subagents."""

    def __init__(self, path: Path, session_id: str) -> None:
        self.info = SessionInfo(native_id=session_id, mode=OUTPUT_LOG, reports_usage=True)
        self.events: list[Event] = []
        self.calls: dict[str, UsageCall] = {}
        self.agent_id = ""
        self._path, self._state, self._responses = path, DialogueState(has_begun=True), ResponseTracker()
        self._calls_of_run: dict[str, None] = {}
        self._results: dict[str | None, tuple[Event, list[Event]]] = {}

    def add(self, record: Record) -> None:
        if is_init(record):
            self.info.cwd = self.info.cwd or as_name(record.get("cwd"))
            self.info.harness_version = as_name(record.get("claude_code_version"))
        elif record.get("type") in ("user", "assistant"):
            self._add_message(record)
        elif record.get("type") == "result":
            self._close_run(record)

    def link_subagent(self, call_id: str, subagent: "_LoggedSession") -> str:
        """Names a subagent on the result of the call that started it, gives it its ending, and returns its id."""
        result, ending = self._results.get(call_id, (None, []))
        native_id = (result and result.subagent) or f"agent-{subagent.agent_id or call_id}"
        if result:
            result.subagent = native_id
        if subagent.events[-1].kind is not Kind.REPLY:
            subagent.events += ending
        return native_id

    def _add_message(self, record: Record) -> None:
        uuid, at = as_id(record.get("uuid")), as_time(record.get("timestamp"))
        self.agent_id = as_id(record.get("agent_id")) or self.agent_id
        as_in_transcript = record | {
            "toolUseResult": record.get("tool_use_result"),
            "isMeta": record.get("isSynthetic"),
            "isApiErrorMessage": bool(record.get("error")),
        }
        reader = RecordReader(self._path, self._state, in_subagent=bool(record.get("parent_tool_use_id")))
        for place, event in reader.events(as_in_transcript):
            # Not the id that it has in the transcript: should that come, its events take the place of these.
            event.at, event.native_id = at, f"logged:{uuid}:{place}" if uuid else None
            self.events.append(event)
            if event.kind is Kind.TOOL_RESULT and not event.derived:
                ending = subagent_ending(as_in_transcript, event.status) if event.subagent else ()
                self._results[event.call_id] = (event, list(ending))
        for number, call in enumerate(self._responses.usage_calls(record, at)):
            if call.output >= self.calls.get(call.call_id, call).output:
                self.calls[call.call_id] = call
            if number == 0:
                self._calls_of_run[call.call_id] = None

    def _close_run(self, result: Record) -> None:
        """Gives the run's last response the output that the opening counts lack, and notes an ending in error."""
        calls, self._calls_of_run = [self.calls[each] for each in self._calls_of_run], {}
        lacking = as_count(as_record(result.get("usage")).get("output_tokens")) - sum(call.output for call in calls)
        if calls and lacking >= 0:
            calls[-1].output += lacking
            for call in calls:
                call.partial = False
        if (ending := as_text(result.get("subtype"))).startswith("error"):
            event = notice(Notice.USAGE_LIMIT if ending in _LIMITS else Notice.API_ERROR, ending.replace("_", " "))
            event.native_id = as_name(result.get("uuid"))
            self.events.append(event)
