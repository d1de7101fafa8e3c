"""Bodies that may be large and compressed. They are read after the scope is checked, and parsed off the event loop."""

from collections.abc import Callable
from typing import Any, TypeVar

import zstandard
from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool

from backbrief.auth.tokens import host_refusal, uploading_user
from backbrief.context import Archive
from backbrief.schemas.api import MAX_UNPACKED_BYTES, Upload
from backbrief.schemas.live import Snapshot
from backbrief.web.access import current_archive

Body = TypeVar("Body", bound=BaseModel)
Answer = TypeVar("Answer")

_CHUNK_BYTES = 1 << 20
# A parsed value takes far more memory than the two bytes that can spell it.
_MAX_VALUES = 3_000_000
_MAX_FAULTS = 10_000


async def take_upload(request: Request, model: type[Body], take: Callable[[Archive, Body], Answer]) -> Answer:
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding not in ("identity", "zstd"):
        raise HTTPException(415, "Send the body as it is, or with `Content-Encoding: zstd`.")
    body = await request.body()

    def work() -> Answer:
        archive, upload = current_archive(request), _parsed(model, _unpacked(body) if encoding == "zstd" else body)
        if isinstance(upload, Upload | Snapshot) and (
            refusal := host_refusal(archive, request.state.token, upload.host)
        ):
            raise HTTPException(403, refusal)
        if isinstance(upload, Upload):
            upload.user = uploading_user(archive, request.state.token, upload.user)
        return take(archive, upload)

    # An upload takes several times its size in memory while it is stored.
    async with request.app.state.upload_slots:
        return await run_in_threadpool(work)


async def small_body(request: Request, model: type[Body], max_bytes: int) -> Body:
    """Parses a small body without waiting behind uploads. No body at all is an empty object."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise HTTPException(413, f"The body is over {max_bytes >> 20} MB, this route's limit.")
    return await run_in_threadpool(_parsed, model, body or b"{}")


def described(path: str, model: type[BaseModel]) -> dict[str, Any]:
    """Returns the OpenAPI request body of a POST route that calls `take_upload`."""
    place = f"#/paths/{path.replace('/', '~1')}/post/requestBody/content/application~1json/schema"
    schema = model.model_json_schema(ref_template=place.replace("{", "{{").replace("}", "}}") + "/$defs/{model}")
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _unpacked(body: bytes) -> bytearray:
    unpacked = bytearray()
    try:
        with zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True) as reader:
            while chunk := reader.read(_CHUNK_BYTES):
                unpacked += chunk
                if len(unpacked) > MAX_UNPACKED_BYTES:
                    raise HTTPException(413, f"The body unpacks to over {MAX_UNPACKED_BYTES >> 20} MB, the limit.")
    except zstandard.ZstdError as error:
        raise HTTPException(400, "The body is not valid zstd.") from error
    return unpacked


def _parsed(model: type[Body], body: bytes | bytearray) -> Body:
    if _values_in(body) > _MAX_VALUES and _values_outside_strings(body) > _MAX_VALUES:
        raise HTTPException(413, f"The body holds over {_MAX_VALUES:,} values, the limit.")
    try:
        # Parsed apart: validating JSON directly gives each fault its own copy of the value at fault.
        return model.model_validate(from_json(body))
    except ValidationError as error:
        if error.error_count() > _MAX_FAULTS:
            raise HTTPException(400, f"The body is wrong in {error.error_count():,} places.") from error
        raise RequestValidationError(error.errors(include_input=False, include_url=False)) from error
    except ValueError as error:
        raise RequestValidationError([{"type": "json_invalid", "loc": (), "msg": f"Invalid JSON: {error}"}]) from error


def _values_in(json: bytes | bytearray) -> int:
    """Counts a JSON text's values, at most: these marks count inside a string too."""
    return sum(map(json.count, b",[{"))


def _values_outside_strings(json: bytes | bytearray) -> int:
    """Counts a JSON text's values more closely, a chunk at a time so that memory stays small."""
    count, in_string, backslash = 0, False, b""
    for start in range(0, len(json), _CHUNK_BYTES):
        chunk = (backslash + json[start : start + _CHUNK_BYTES]).replace(b"\\\\", b"").replace(b'\\"', b"")
        backslash = b"\\" if chunk.endswith(b"\\") else b""
        parts = chunk.split(b'"')
        count += _values_in(b"".join(parts[in_string::2]))
        in_string ^= len(parts) % 2 == 0
    return count
