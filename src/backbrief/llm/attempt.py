"""Runs one provider's attempt at one question: its calls, their retries and their cost."""

import json
import time
from dataclasses import dataclass, field
from typing import Generic

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential, wait_random

from backbrief.llm.answers import read_answer
from backbrief.llm.gate import CallRecord, Gate, NotNowError
from backbrief.llm.prices import price
from backbrief.llm.provider import Call, CallError, Provider, Usage
from backbrief.llm.reasons import safe_reason
from backbrief.schemas.llm import Attempt, Result, T

BUSY_WAIT_SECONDS = 5.0
_MOST_TRIES = 3
_MOST_PAUSE_SECONDS = 20
_LEAST_SECONDS_LEFT = 1
_FAIR_SECONDS = 600
_BACKOFF = wait_exponential(multiplier=0.2) + wait_random(0, 0.2)
# What providers add around a prompt: the chat template, and their own words about the schema.
_FRAMING_TOKENS = 1000


@dataclass
class AttemptRunner(Generic[T]):
    provider: Provider
    call: Call
    answer_type: type[T]
    gate: Gate
    deadline: float
    """On the monotonic clock."""
    answer: T | None = None
    wait_seconds: float | None = None
    down_seconds: float | None = None
    held_back: bool = False
    """The gate kept the call from being made."""
    _records: list[CallRecord] = field(default_factory=list)
    _fault: CallError | None = None
    _seconds_in_calls: float = 0
    _will_retry: bool = False

    def run(self) -> Attempt:
        started = time.monotonic()
        result, reason = self._outcome()
        usages = [record.usage for record in self._records if record.usage]
        costs = [record.cost_usd for record in self._records if record.usage and record.cost_usd is not None]
        return Attempt(
            provider=self.provider.name,
            model=self.provider.model,
            result=result,
            reason=reason,
            duration_ms=round((time.monotonic() - started) * 1000),
            tries=len(self._records),
            input_tokens=_known_sum([usage.all_input for usage in usages]),
            output_tokens=_known_sum([usage.output for usage in usages]),
            cost_usd=sum(costs) if costs else None,
            correction=len(self.call.messages) > 1,
        )

    def _outcome(self) -> tuple[Result, str | None]:
        if self._seconds_left() < _LEAST_SECONDS_LEFT:
            return Result.SKIPPED, "the chain ran out of time"
        retry = retry_if_exception(lambda error: isinstance(error, CallError) and self._will_retry)
        try:
            self.answer = Retrying(retry=retry, wait=self._pause, reraise=True)(self._try_once)
        except NotNowError as refusal:
            self.held_back = True
            self.wait_seconds = refusal.seconds if refusal.waits else None
            self.down_seconds = refusal.seconds if refusal.result is Result.DOWN else None
            return refusal.result, refusal.reason
        except CallError as fault:
            self.down_seconds = self._records[-1].down_seconds
            if fault.result is Result.BUSY:
                self.wait_seconds = max(fault.retry_after or 0, BUSY_WAIT_SECONDS)
            return fault.result, safe_reason(fault, self.provider, self.call)
        return Result.OK, None

    def _try_once(self) -> T:
        with self.gate(self.provider, self._worst_cost()) as record:
            self._records.append(record)
            started = time.monotonic()
            seconds = min(self.provider.timeout_seconds, max(self._seconds_left(), _LEAST_SECONDS_LEFT))
            try:
                reply = self.provider.send(self.call, seconds)
                answer = read_answer(reply, self.answer_type)
            except CallError as fault:
                self._seconds_in_calls += time.monotonic() - started
                self._record_fault(record, fault)
                if fault.result is Result.TIMEOUT and seconds < min(self.provider.timeout_seconds, _FAIR_SECONDS):
                    record.outage = None  # it was the chain that ran out of time
                raise
            self._record_result(record, Result.OK, reply.usage)
            record.responsive = True
            return answer

    def _record_fault(self, record: CallRecord, fault: CallError) -> None:
        """Records a failed call, and decides whether to retry.

        That is settled while the slot is held, so that an outage is recorded before another call takes it.
        """
        self._fault = fault
        self._record_result(record, fault.result, fault.usage)
        pause = fault.retry_after or 0
        self._will_retry = (
            fault.transient
            and not (record.is_probe and fault.outage)
            and len(self._records) < _MOST_TRIES
            and self._seconds_in_calls < self.provider.timeout_seconds
            and pause <= min(_MOST_PAUSE_SECONDS, self._seconds_left() - _LEAST_SECONDS_LEFT)
        )
        record.responsive = not fault.outage
        if fault.outage and not self._will_retry:
            record.outage = (safe_reason(fault, self.provider, self.call), fault.retry_after)

    def _record_result(self, record: CallRecord, result: Result, usage: Usage | None) -> None:
        record.result, record.usage = result, usage
        if self.provider.local or not self.provider.metered:
            return
        if usage is None:
            record.cost_usd = 0.0
        elif usage.charged_usd is not None:
            record.cost_usd = usage.charged_usd
        elif usage.input is not None and usage.output is not None:
            listed = self._price(usage)
            record.cost_usd = record.cost_usd if listed is None else listed

    def _pause(self, state: RetryCallState) -> float:
        return max(_BACKOFF(state), (self._fault and self._fault.retry_after) or 0)

    def _worst_cost(self) -> float | None:
        """Prices the call at its most: a token for each byte, and the whole output cap."""
        if self.provider.local or not self.provider.metered:
            return None
        size = len((self.call.text + json.dumps(self.call.schema)).encode(errors="replace"))
        return self._price(Usage(size + _FRAMING_TOKENS, self.provider.output_cap(self.call)))

    def _price(self, usage: Usage) -> float | None:
        return price(
            self.provider.model,
            self.provider.name,
            input=usage.input,
            output=usage.output,
            cache_read=usage.cache_read,
            cache_write=usage.cache_write,
        )

    def _seconds_left(self) -> float:
        return self.deadline - time.monotonic()


def _known_sum(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
