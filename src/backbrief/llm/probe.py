"""Checks that a provider answers, with one small call that holds nothing of the user's."""

import time
from dataclasses import replace

from backbrief.llm.answers import without_thoughts
from backbrief.llm.provider import Call, CallError, Provider, Unusable
from backbrief.llm.reasons import safe_reason
from backbrief.schemas.llm import Attempt, Result

_WANTED = "backbrief okay"
_OUTPUT_TOKENS = 512


def probe(provider: Provider | Unusable, max_input_chars: int) -> Attempt:
    """Asks a provider for a fixed reply.

    `max_input_chars` is that of the summaries, so that a local model loads as it will for them.
    """
    if isinstance(provider, Unusable):
        return Attempt(provider.name, provider.model, Result.SKIPPED, provider.reason)
    # Said twice, because a very small model does not follow it once.
    system = f'This is a connection test. Reply with exactly "{_WANTED}".'
    call = Call(system, (("user", f"Say: {_WANTED}"),), None, _OUTPUT_TOKENS, max_input_chars)
    started = time.monotonic()
    try:
        text = without_thoughts(provider.send(call, provider.timeout_seconds).text)
        if text.strip("\"'`*.! \n").lower() != _WANTED:
            raise CallError(Result.OFF_SCHEMA, f'it did not reply "{_WANTED}"', text)
        result, reason = Result.OK, None
    except CallError as fault:
        # This prompt is no secret, so a message that quotes it is shown whole.
        result, reason = fault.result, safe_reason(fault, provider, replace(call, system="", messages=()))
    return Attempt(provider.name, provider.model, result, reason, round((time.monotonic() - started) * 1000), tries=1)
