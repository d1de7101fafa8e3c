"""The schema that a model is given, and the reading of its answer."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError

from backbrief.core.storable import storable_json
from backbrief.llm.provider import CallError, Reply
from backbrief.schemas.llm import Result, T

_MOST_PROBLEMS = 3
_MOST_OBJECTS = 200
_OBJECT_START = re.compile(r'(?:\[\s*)?\{\s*["}]')
# Models put real line breaks in strings. A long run of digits would be refused as an int, and not as bad JSON.
_DECODER = json.JSONDecoder(strict=False, parse_int=lambda digits: int(digits) if len(digits) < 20 else float(digits))


@cache
def wire_schema(answer_type: type[BaseModel]) -> dict[str, Any]:
    """Returns the schema in the form that every provider takes. Bounds are left out, and checked on reading."""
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
    """Returns the longest JSON object in a reply that fits the schema. Prose beside it may quote shorter ones."""
    errors = []
    for _, value in sorted(_objects(_after_thoughts(reply.text)), key=lambda found: -found[0]):
        try:
            return answer_type.model_validate(storable_json(value))
        except ValidationError as error:
            errors.append(error)
        except RecursionError:
            continue
    if not errors:
        raise CallError(Result.OFF_SCHEMA, "the answer is not JSON", usage=reply.usage)
    problems = errors[0].errors()[:_MOST_PROBLEMS]
    reason = ", ".join(_problem(each["loc"], each["type"], answer_type) for each in problems)
    raise CallError(Result.OFF_SCHEMA, f"the answer is off-schema ({reason})", usage=reply.usage)


def without_thoughts(text: str) -> str:
    """Returns what follows a model's thoughts. Some chat templates open the tag themselves, so only its end counts."""
    for ending in ("</think>", "</thinking>"):
        _, found, answer = text.partition(ending)
        if found:
            return answer.strip()
    return text


def _after_thoughts(text: str) -> str:
    """Drops a model's thoughts, in which any JSON is a draft. A reply that opens as an answer only quotes the tag."""
    if not text.lstrip().startswith(("```", "{")):
        text = without_thoughts(text)
    return "" if text.lstrip().startswith("<think") else text


def _objects(text: str) -> Iterator[tuple[int, object]]:
    """Yields each JSON object, or list of them, that is inside no other, with its length."""
    end = 0
    for _ in range(_MOST_OBJECTS):
        if (start := _OBJECT_START.search(text, end)) is None:
            return
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            end = max(error.pos, start.end())
        except RecursionError:
            return
        else:
            yield end - start.start(), value


def _problem(path: tuple[int | str, ...], kind: str, answer_type: type[BaseModel]) -> str:
    """Words one fault of an answer. It names only fields of the schema: any other name may come from the prompt."""
    known = json.dumps(wire_schema(answer_type))
    steps = [str(step) if isinstance(step, int) or f'"{step}"' in known else "?" for step in path]
    return f"{'.'.join(steps) or 'the whole'}: {kind.replace('_', ' ')}"
