"""Finds the runs in an ATIF file, and gives each its identity and its tokens."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from backbrief.harnesses.atif.steps import step_events
from backbrief.harnesses.files import Record, Sample, read_document
from backbrief.harnesses.values import as_count, as_name, as_record, as_records, as_text, as_time
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import Cursor, Item, PassedOver, SessionInfo, UsageCall

_SUMMARIZATION = ".summarization-"


def recognises(sample: Sample) -> bool:
    return as_text(sample.document.get("schema_version")).startswith("ATIF-v1.")


def companions(path: Path) -> list[Path]:
    """The run that a summarization file served. The file does not name it, but is itself named after it."""
    stem, marker, _ = path.name.partition(_SUMMARIZATION)
    return [path.with_name(f"{stem}.json")] if marker else []


def read(path: Path, _cursor: Cursor) -> Iterator[Item]:
    root = as_record(read_document(path))
    native_id, scope = _identity(root)
    info = SessionInfo(native_id=native_id, scope=scope, subagent=_SUMMARIZATION in path.name)
    for parent in companions(path):
        with suppress(UnreadableSourceError):
            info.parent_native_id, parent_scope = _identity(as_record(read_document(parent)))
            info.scope = parent_scope or info.parent_native_id
    # Subagents' ids repeat from run to run, so all of a run's share one scope.
    scope = info.scope or native_id
    waiting, taken = deque([(root, info)]), {native_id}
    while waiting:
        document, info = waiting.popleft()
        yield from _run(document, info)
        for child in as_records(document.get("subagent_trajectories")):
            child_id = _stated_id(child) or f"{info.native_id}:subagent"
            while child_id in taken:
                child_id = f"{child_id}:{len(taken)}"
            taken.add(child_id)
            link = SessionInfo(native_id=child_id, scope=scope, subagent=True, parent_native_id=info.native_id)
            waiting.append((child, link))


def _stated_id(document: Record) -> str | None:
    return as_name(document.get("trajectory_id")) or as_name(document.get("session_id"))


def _identity(document: Record) -> tuple[str, str]:
    """Names a run by its id and its opening steps, since ids are optional and runs repeat them."""
    steps = as_records(document.get("steps"))
    opening = []
    for step in steps:
        opening.append([step.get(name) for name in ("timestamp", "message", "reasoning_content", "tool_calls")])
        if step.get("source") == "agent" and not step.get("is_copied_context"):
            break
    agent = as_record(document.get("agent"))
    marks = [document.get("session_id"), agent.get("name"), agent.get("model_name"), opening]
    if stated := _stated_id(document):
        return stated, _digest(marks)
    # With neither an id nor a time, two attempts at one task can open alike.
    is_dated = any(timestamp for timestamp, *_ in opening)
    return _digest(marks if is_dated else [marks, steps]), ""


def _digest(value: object) -> str:
    try:
        return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
    except RecursionError as error:
        raise UnreadableSourceError("is nested too deeply") from error


def _run(document: Record, info: SessionInfo) -> Iterator[Item]:
    agent, steps = as_record(document.get("agent")), document.get("steps")
    info.harness_version = " ".join(filter(None, (as_text(agent.get(key)) for key in ("name", "version")))) or None
    info.cwd = as_name(as_record(agent.get("extra")).get("cwd"))
    info.mode, info.hides_failures = "headless", True
    yield info
    for number, step in enumerate(steps if isinstance(steps, list) else [steps], start=1):
        if not isinstance(step, dict) or step.get("source") not in ("system", "user", "agent"):
            yield PassedOver("unknown record type")
            continue
        at, inherited = as_time(step.get("timestamp")), bool(step.get("is_copied_context"))
        step_id = f"step-{as_count(step.get('step_id')) or number}"
        for event in step_events(step, step_id, in_subagent=info.subagent):
            event.at, event.inherited = at, inherited
            yield event
        if not inherited and (usage := _usage(as_record(step.get("metrics")), step_id, step, agent)):
            usage.at = at
            yield usage
    if _has_only_totals(document):
        totals = {name.removeprefix("total_"): n for name, n in as_record(document.get("final_metrics")).items()}
        if usage := _usage(totals, "total", {}, agent):
            usage.is_total = True
            yield usage


def _has_only_totals(document: Record) -> bool:
    """Whether the run's totals are its only usage, and cannot include a subagent or an earlier file."""
    return not document.get("subagent_trajectories") and not any(
        step.get("metrics")
        or step.get("is_copied_context")
        or any(r.get("subagent_trajectory_ref") for r in as_records(as_record(step.get("observation")).get("results")))
        for step in as_records(document.get("steps"))
    )


def _usage(metrics: Record, call_id: str, step: Record, agent: Record) -> UsageCall | None:
    if metrics.get("prompt_tokens") is None and metrics.get("completion_tokens") is None:
        return None
    extra = as_record(metrics.get("extra"))
    cache_read = as_count(metrics.get("cached_tokens"))
    cache_write = as_count(extra.get("cache_creation_input_tokens")) or as_count(extra.get("cache_write_tokens"))
    # Harbor names a model `provider/model`; a step may repeat the model alone.
    provider, slash, model = as_text(agent.get("model_name")).partition("/")
    if not slash:
        provider, model = "", provider
    return UsageCall(
        call_id=call_id,
        model=as_text(step.get("model_name")).removeprefix(f"{provider}/") or model or None,
        provider=provider or None,
        input=max(as_count(metrics.get("prompt_tokens")) - cache_read - cache_write, 0),
        output=as_count(metrics.get("completion_tokens")),
        cache_read=cache_read,
        cache_write=cache_write,
    )
