"""The schema that a model is given, and the reading of its answer."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError

from backbrief.core.storable import storable_json
from backbrief.llm.provider import CallError, Reply
from backbrief.schemas.llm import Result, T

_MOST_PROBLEMS = 3


@cache
def wire_schema(answer_type: type[BaseModel]) -> dict[str, Any]:
    """Returns an answer type's JSON schema in the form that every provider takes.

    Bounds stay off the wire, and are checked when the answer is read.
    """
    schema = answer_type.model_json_schema()
    return _portable(schema, schema.get("$defs", {}))


def _portable(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in node:
        return _portable(definitions[node["$ref"].rpartition("/")[2]], definitions)
    if options := node.get("anyOf") or node.get("oneOf"):
        return {"anyOf": [_portable(option, definitions) for option in options]}
    portable: dict[str, Any] = {name: node[name] for name in ("type", "enum") if name in node}
    if "const" in node:
        portable["enum"] = [node["const"]]
    if "items" in node:
        portable["items"] = _portable(node["items"], definitions)
    if node.get("type") == "object":
        properties = {name: _portable(child, definitions) for name, child in node.get("properties", {}).items()}
        portable |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    return portable


def read_answer(reply: Reply, answer_type: type[T]) -> T:
    for text in _candidates(reply.text):
        with suppress(json.JSONDecodeError, RecursionError):
            try:
                return answer_type.model_validate(storable_json(_decoded(text)))
            except ValidationError as error:
                problems = error.errors()[:_MOST_PROBLEMS]
                reason = ", ".join(_problem(each["loc"], each["type"], answer_type) for each in problems)
                raise CallError(Result.OFF_SCHEMA, f"the answer is off-schema ({reason})", usage=reply.usage) from None
    raise CallError(Result.OFF_SCHEMA, "the answer is not JSON", usage=reply.usage)


def without_thoughts(text: str) -> str:
    """Drops a model's thinking. Some chat templates open the tag themselves, so only its end can be relied on."""
    for ending in ("</think>", "</thinking>"):
        _, found, answer = text.partition(ending)
        if found:
            return answer.strip()
    return text


def _candidates(text: str) -> Iterator[str]:
    """Yields the parts of a reply that may be its JSON.

    The whole text first: an answer may itself quote a fence or a think tag.
    """
    yield text
    if not text.startswith(("```", "{")):
        text = without_thoughts(text)
    if text.startswith("<think"):  # never closed, so any JSON in it is a draft
        return
    start = text.find("{", 0 if text.startswith("{") else text.find("```") + 1)
    if start >= 0:
        yield text[start : text.rfind("}") + 1]


def _decoded(text: str) -> object:
    # Models put real line breaks in strings. A long run of digits would be refused as an int, and not as bad JSON.
    return json.loads(text, strict=False, parse_int=lambda digits: int(digits) if len(digits) < 20 else float(digits))


def _problem(path: tuple[int | str, ...], kind: str, answer_type: type[BaseModel]) -> str:
    """Words one validation error.

    Names only fields of the schema, since a name that the model made up may come from the prompt.
    """
    known = json.dumps(wire_schema(answer_type))
    steps = [str(step) if isinstance(step, int) or f'"{step}"' in known else "?" for step in path]
    return f"{'.'.join(steps) or 'the whole'}: {kind.replace('_', ' ')}"
