"""Reads a Claude Code transcript, record by record."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from backbrief.core.hashing import hash64
from backbrief.harnesses.claude_code import messages
from backbrief.harnesses.claude_code.layout import SESSION_NAME, subagent_title
from backbrief.harnesses.claude_code.tools import ClaudeTools
from backbrief.harnesses.cursor_state import as_id, bind_state, remember, take
from backbrief.harnesses.files import Record, Sample, read_records
from backbrief.harnesses.notices import notice
from backbrief.harnesses.values import as_count, as_name, as_record, as_records, as_text, as_time
from backbrief.schemas.event import Action, Cursor, Event, Item, Kind, Notice, PassedOver, SessionInfo, UsageCall

# The field that holds each kind of title, from the least preferred to the most.
_TITLES = {"summary": "summary", "agent-name": "agentName", "ai-title": "aiTitle", "custom-title": "customTitle"}
_BOOKKEEPING = {
    *("progress", "last-prompt", "queue-operation", "cost-state", "file-history-snapshot", "call-started"),
    *("tools-used", "api-request", "api-request-shape", "api-request-blob", "api-request-route", "mode"),
    *("permission-mode", "worktree-state", "atis-latch", "tag", "frame-link", "continued-in"),
}
_SIGNS = {
    "summary": "leafUuid",
    "file-history-snapshot": "messageId",
    **dict.fromkeys(("attachment", "queue-operation", "permission-mode", "last-prompt"), "sessionId"),
    **dict.fromkeys(("custom-title", "ai-title", "agent-name"), "sessionId"),
}


@dataclass
class _TranscriptState:
    """What later records depend on. It is the cursor's state."""

    opened: bool = False
    title_rank: int = 0
    skill_was_called: bool = False
    waiting: list[list[str]] = field(default_factory=list)
    background: list[list[str]] = field(default_factory=list)
    prompts: list[list[str]] = field(default_factory=list)  # the record that a prompt follows, and its own
    pull_requests: list[list[str]] = field(default_factory=list)


def recognises(sample: Sample) -> bool:
    # The log of side requests, `calls.jsonl.record`, has a subagent's form and is no session.
    return sample.path.suffix != ".record" and any(
        (_is_message(record) and ("sessionId" in record or "parentUuid" in record))
        or _SIGNS.get(as_text(record.get("type"))) in record
        for record in sample.records
    )


def read(path: Path, cursor: Cursor) -> Iterator[Item]:
    summaries: dict[str, str] = {}
    for record in read_records(path, Cursor()):
        if isinstance(record, PassedOver):
            continue
        if _is_message(record):
            yield from _TranscriptReader(path, cursor, _identify(path, record), summaries).items()
            return
        if record.get("type") == "summary":
            summaries[as_id(record.get("leafUuid"))] = as_text(record.get("summary"))


def _is_message(record: Record) -> bool:
    return record.get("type") in ("user", "assistant") and "content" in as_record(record.get("message"))


def _identify(path: Path, first: Record) -> SessionInfo:
    name, recorded = path.name.partition(".")[0], as_id(first.get("sessionId"))
    agent = as_id(first.get("agentId")) if first.get("isSidechain") else ""
    if agent or (name.startswith("agent-") and first.get("isSidechain")):
        native_id = f"agent-{agent}" if agent else name
        return SessionInfo(native_id=native_id, scope=recorded, subagent=True, parent_native_id=recorded or None)
    # A resumed copy may open with its source's id, so the file's name comes first, unless it has been renamed.
    return SessionInfo(native_id=name if SESSION_NAME.fullmatch(name) else recorded or name)


class _TranscriptReader:
    def __init__(self, path: Path, cursor: Cursor, session: SessionInfo, summaries: dict[str, str]) -> None:
        self._path, self._cursor, self._session, self._summaries = path, cursor, session, summaries
        self._state = bind_state(_TranscriptState, cursor, "reader")
        self._tools = ClaudeTools(path, self._state.waiting, self._state.background)
        self._setting: tuple[object, ...] = ()

    def items(self) -> Iterator[Item]:
        yield replace(self._session, title=subagent_title(self._path), reports_usage=True)
        for record in read_records(self._path, self._cursor):
            if isinstance(record, PassedOver):
                yield record
                continue
            kind = as_text(record.get("type"))
            if not self._state.opened:
                yield from self._opening(record)
            if kind in ("user", "assistant", "system", "attachment"):
                yield from self._conversation(kind, record)
            elif kind == "summary":
                self._summaries[as_id(record.get("leafUuid"))] = as_text(record.get("summary"))
            elif kind in _TITLES:
                yield from self._title(kind, as_text(record.get(_TITLES[kind])))
            elif kind == "pr-link":
                yield from self._pull_request(record)
            elif kind not in _BOOKKEEPING:
                yield PassedOver("unknown record type")

    def _opening(self, record: Record) -> Iterator[SessionInfo]:
        """Dates the session by its first own record, even bookkeeping: a fork writes that above the copied history."""
        own_id = self._session.scope or self._session.native_id
        # After `/clear` the opening caveat keeps the time at which the program was started.
        is_own = record.get("sessionId", own_id) == own_id and not (record.get("forkedFrom") or record.get("isMeta"))
        if is_own and (at := as_time(record.get("timestamp"))):
            self._state.opened = True
            yield replace(self._session, opened_at=at)

    def _title(self, kind: str, title: str) -> Iterator[SessionInfo]:
        rank = list(_TITLES).index(kind)
        if title and rank >= self._state.title_rank:
            self._state.title_rank = rank
            yield replace(self._session, title=title)

    def _pull_request(self, record: Record) -> Iterator[Event]:
        address = as_text(record.get("prUrl"))
        key = format(hash64(address), "x")
        if address and [key] not in self._state.pull_requests:
            remember(self._state.pull_requests, key)
            event = notice(Notice.PULL_REQUEST, address)
            event.native_id, event.at = f"pull-request:{key}", as_time(record.get("timestamp"))
            yield event

    def _conversation(self, kind: str, record: Record) -> Iterator[Item]:
        uuid, at = as_id(record.get("uuid")), as_time(record.get("timestamp"))
        source = as_record(record.get("forkedFrom"))
        yield from self._changed_setting(record, as_name(source.get("sessionId")))
        # An old title names the last record of the session that it sums up, which is often in another file.
        if uuid in self._summaries:
            yield from self._title("summary", self._summaries[uuid])
        # Before subagents had files, their records lay among their parent's: what they ran is kept as evidence.
        inline = record.get("isSidechain") is True and not self._session.subagent
        for index, event in enumerate(self._events(kind, record)):
            if inline and event.kind not in (Kind.TOOL_CALL, Kind.TOOL_RESULT):
                continue
            event.at, event.inherited, event.derived = at, bool(source), event.derived or inline
            if uuid:
                event.native_id = f"{uuid}:{index}"
                event.origin = None if source else event.native_id
            if event.kind is Kind.PROMPT and kind == "user" and uuid:
                yield from self._rewind(event, as_id(record.get("parentUuid")))
            yield event
        if kind == "assistant" and not source:
            yield from _usage(as_record(record.get("message")), uuid, at)

    def _changed_setting(self, record: Record, forked_from: str | None) -> Iterator[SessionInfo]:
        get = record.get
        setting = (get("cwd"), get("gitBranch"), get("version"), get("entrypoint"), forked_from)
        if setting != self._setting:
            self._setting = setting
            cwd, branch, version, entrypoint, _ = map(as_name, setting)
            yield replace(
                self._session,
                cwd=cwd,
                branch=None if branch == "HEAD" else branch,
                harness_version=version,
                mode=entrypoint and ("headless" if entrypoint.startswith("sdk") else "interactive"),
                parent_native_id=self._session.parent_native_id or forked_from,
            )

    def _rewind(self, prompt: Event, parent: str) -> Iterator[Event]:
        if not parent or not prompt.native_id:
            return
        earlier = take(self._state.prompts, parent)
        remember(self._state.prompts, parent, prompt.native_id)
        if earlier and earlier[1] != prompt.native_id:
            native_id = f"{prompt.native_id}:rewind"
            yield replace(
                prompt,
                kind=Kind.NOTICE,
                notice=Notice.REWIND,
                text="",
                rewinds=earlier[1],
                native_id=native_id,
                origin=prompt.origin and native_id,
            )

    def _events(self, kind: str, record: Record) -> Iterator[Event]:
        if kind == "assistant":
            yield from self._response(record, as_record(record.get("message")))
        elif kind == "user":
            yield from self._user(record, as_record(record.get("message")).get("content"))
        elif kind == "attachment":
            attachment = as_record(record.get("attachment"))
            if attachment.get("type") == "queued_command":
                yield from self._user(attachment, attachment.get("prompt"))
            elif text := messages.context_text(attachment):
                yield notice(Notice.CONTEXT, text)
        elif record.get("subtype") == "away_summary":
            text = as_text(record.get("content")).removesuffix(" (disable recaps in /config)")
            yield notice(Notice.RECAP, text)
        elif command := messages.slash_command(as_text(record.get("content"))):
            yield command

    def _user(self, record: Record, content: object) -> Iterator[Event]:
        blocks = as_records(content)
        if results := [block for block in blocks if block.get("type") == "tool_result"]:
            for block in results:
                yield from self._tools.results(block, record)
            if (text := as_text(blocks[-1].get("text"))).startswith(messages.INTERRUPTION):
                yield notice(Notice.INTERRUPTED, text)
            return
        text = messages.content_text(content)
        if text.startswith("<task-notification>") and (ends := list(self._tools.notified(text))):
            yield from ends
            return
        for event in messages.user_events(record, text):
            if event.kind is Kind.PROMPT or event.notice is Notice.SLASH_COMMAND:
                self._state.skill_was_called = False
            if event.kind is Kind.PROMPT and self._session.subagent:
                event.kind, event.notice = Kind.NOTICE, Notice.TASK
            if not (event.notice is Notice.SKILL and self._state.skill_was_called):
                yield event

    def _response(self, record: Record, message: Record) -> Iterator[Event]:
        content = message.get("content")
        if message.get("model") == "<synthetic>" or record.get("isApiErrorMessage"):
            if synthetic := messages.synthetic_event(record, messages.content_text(content).strip()):
                yield synthetic
            return
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else as_records(content):
            kind = block.get("type")
            if kind in ("tool_use", "server_tool_use"):
                event = self._tools.call(block)
                event.derived = kind == "server_tool_use"
                self._state.skill_was_called |= event.action is Action.SKILL
            elif kind in ("text", "thinking") and (text := as_text(block.get(kind)).strip()):
                event = Event(kind=Kind.REPLY if kind == "text" else Kind.REASONING, text=text)
            else:
                if as_text(kind).endswith("_tool_result"):
                    yield from (replace(result, derived=True) for result in self._tools.results(block, {}))
                continue
            event.response_id = as_name(message.get("id"))
            yield event


def _usage(message: Record, uuid: str, at: datetime | None) -> Iterator[UsageCall]:
    usage, call_id = as_record(message.get("usage")), as_id(message.get("id")) or uuid
    if not usage or not call_id or message.get("model") == "<synthetic>":
        return
    yield _usage_call(call_id, message.get("model"), usage, at)
    advice = [step for step in as_records(usage.get("iterations")) if step.get("type") == "advisor_message"]
    for index, step in enumerate(advice):
        yield _usage_call(f"{call_id}:advisor:{index}", step.get("model"), step, at)


def _usage_call(call_id: str, model: object, usage: Record, at: datetime | None) -> UsageCall:
    return UsageCall(
        call_id=call_id,
        origin=call_id,
        at=at,
        model=as_name(model),
        provider="anthropic",
        input=as_count(usage.get("input_tokens")),
        output=as_count(usage.get("output_tokens")),
        cache_read=as_count(usage.get("cache_read_input_tokens")),
        cache_write=as_count(usage.get("cache_creation_input_tokens")),
    )
