"""The request of each dialect. An entry's `body` is laid over ours, but cannot change what is asked."""

import json
import math
from typing import Any

from backbrief.llm.presets import Preset
from backbrief.llm.provider import Call

Body = dict[str, Any]

_OLLAMA_FIELDS = {"think", "keep_alive", "format", "options"}
_OLLAMA_FIXED = {"model", "messages", "stream", "truncate", "shift"}
# Two tokens for three characters holds dense code and most scripts. The rest is for the instructions, the answer
# and a correction.
_TOKENS_PER_CHAR = 2 / 3
_SPARE_TOKENS = 8192


def openai_body(preset: Preset, model: str, call: Call, extra: Body) -> Body:
    body = dict(preset.body)
    if not extra.keys() & {"max_tokens", "max_completion_tokens"}:
        body[preset.cap_field] = call.max_output_tokens + preset.thinking_tokens
    if call.schema:
        wanted = {"name": "summary", "strict": True, "schema": call.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": wanted}
    if preset.thinking_off and extra.get("reasoning_effort") == "none":
        extra = preset.thinking_off | extra | {"reasoning_effort": None}
    return _overlaid(body, extra) | {"model": model, "messages": _messages(call, call.system), "stream": False}


def anthropic_body(preset: Preset, model: str, call: Call, extra: Body) -> Body:
    body: Body = {"max_tokens": call.max_output_tokens + preset.thinking_tokens}
    if call.schema:
        body["output_config"] = {"format": {"type": "json_schema", "schema": call.schema}}
    asked = {"model": model, "system": call.system, "messages": _messages(call), "stream": False}
    return _overlaid(body, extra) | asked


def ollama_body(model: str, call: Call, extra: Body, *, cloud: bool) -> Body:
    context = math.ceil(call.max_input_chars * _TOKENS_PER_CHAR / 1024) * 1024 + _SPARE_TOKENS
    options = {"num_ctx": context, "num_predict": call.max_output_tokens, "temperature": 0}
    body: Body = {"think": False, "options": options}
    system = call.system
    if call.schema and cloud:  # which has no schema output
        system += f"\n\nAnswer with one JSON object that fits this schema:\n{json.dumps(call.schema)}"
    elif call.schema:
        body["format"] = call.schema
    # Left to itself, Ollama cuts a long prompt and answers as though it had read it all.
    asked = {"model": model, "messages": _messages(call, system), "stream": False, "truncate": False, "shift": False}
    return _overlaid(body, _in_ollama_terms(extra)) | asked


def _in_ollama_terms(extra: Body) -> Body:
    """Translates settings written for Ollama's OpenAI-style route, which the native one would ignore."""
    native = {name: value for name, value in extra.items() if name in _OLLAMA_FIELDS}
    options = {name: value for name, value in extra.items() if name not in _OLLAMA_FIELDS | _OLLAMA_FIXED}
    if effort := options.pop("reasoning_effort", None):
        native.setdefault("think", False if effort == "none" else effort)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in options:
            options["num_predict"] = options.pop(name)
    if isinstance(given := native.get("options"), dict):
        options |= given
    return native | {"options": options}


def _messages(call: Call, system: str = "") -> list[dict[str, str]]:
    opening = [{"role": "system", "content": system}] if system else []
    return opening + [{"role": role, "content": text} for role, text in call.messages]


def _overlaid(ours: Body, theirs: Body) -> Body:
    """Lays one body over another: objects merge, and null takes a field out."""
    merged = dict(ours)
    for name, value in theirs.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict) and isinstance(merged.get(name), dict):
            merged[name] = _overlaid(merged[name], value)
        else:
            merged[name] = value
    return merged
