"""Reads the tokens that a response spent."""

from collections.abc import Iterator
from datetime import datetime

from backbrief.harnesses.cursor_state import as_id
from backbrief.harnesses.files import Record
from backbrief.harnesses.values import as_count, as_name, as_record, as_records
from backbrief.schemas.event import UsageCall


def usage_calls(message: Record, uuid: str, at: datetime | None) -> Iterator[UsageCall]:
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
