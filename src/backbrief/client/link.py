"""The connection to a remote archive, and words for each way in which it can fail."""

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from types import TracebackType
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
import zstandard
from pydantic import BaseModel, ValidationError

from backbrief.schemas.api import MAX_UNPACKED_BYTES, MAX_UPLOAD_BYTES, ErrorBody
from backbrief.schemas.errors import (
    BackbriefError,
    ConfigError,
    ConflictError,
    NoContentError,
    NotFoundError,
    UnavailableError,
)
from backbrief.settings import Settings

Answer = TypeVar("Answer", bound=BaseModel)

_TIMEOUT = httpx.Timeout(300, connect=10)
_PLACEHOLDER = re.compile(r"\{(\w+)(?::path)?\}")
_ABSENCES = {"not_found": NotFoundError, "no_content": NoContentError}


class DeniedError(BackbriefError):
    """The token is wrong, revoked or of another scope. Trying again will not help."""


class RefusedError(BackbriefError):
    """This one request was not taken. Others may be."""


class Link:
    """Made from BACKBRIEF_URL and BACKBRIEF_TOKEN. It follows no redirect, so the token goes nowhere else."""

    def __init__(self, settings: Settings, timeout: float | httpx.Timeout = _TIMEOUT) -> None:
        address, token = _address(settings.archive_url), _token(settings.archive_token)
        self.url = str(address).rstrip("/")
        is_loopback = _is_loopback(address.host)
        self.is_exposed = address.scheme == "http" and not is_loopback
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {token}"},
            timeout=timeout,
            verify=httpx.create_ssl_context(),
            trust_env=not is_loopback,  # a proxy would take loopback for its own machine
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._http.close()

    def post(self, path: str, body: BaseModel, answer: type[Answer]) -> Answer:
        headers = {"Content-Type": "application/json", "Content-Encoding": "zstd"}
        response = self._send("POST", path, content=_packed(body), headers=headers)
        if response.is_success:
            with suppress(ValidationError):
                return answer.model_validate_json(response.content)
        raise self._failure(response)

    def get(self, route: str, arguments: Mapping[str, Any]) -> Any:
        """Arguments fill the route's placeholders, and the rest are its query. An absence keeps its exit code."""
        query = dict(arguments)
        # A dot too, or a name such as `..` would lead to another route.
        path = _PLACEHOLDER.sub(lambda name: quote(str(query.pop(name[1])), safe="").replace(".", "%2E"), route)
        response = self._send("GET", path, params=query)
        with suppress(ValueError):
            if response.is_success:
                return response.json()
            problem = ErrorBody.model_validate_json(response.content).error
            if problem.code in _ABSENCES and problem.message != response.reason_phrase:
                raise _ABSENCES[problem.code](problem.message)
        raise self._failure(response)

    def _send(self, method: str, path: str, **request: Any) -> httpx.Response:
        try:
            return self._http.request(method, path, **request)
        except httpx.InvalidURL as error:
            raise RefusedError(f"The request cannot be sent: {error}.") from error
        except httpx.RequestError as error:
            reason = str(error) or type(error).__name__
            raise UnavailableError(
                f"The archive at {self.url} does not answer ({reason}). Check BACKBRIEF_URL, and that it is up."
            ) from error

    def _failure(self, response: httpx.Response) -> BackbriefError:
        status = response.status_code
        try:
            said = ErrorBody.model_validate_json(response.content).error.message
        except ValidationError:
            said = None
        words = said or f"It answered {status} {response.reason_phrase}."
        if status in (401, 403) and said:
            advice = "Set BACKBRIEF_TOKEN to one from `backbrief token create`."
            return DeniedError(f"The archive at {self.url} refused the token. {said} {advice}")
        if status == 409 and said:
            return ConflictError(said)
        if status in (408, 429) or status > 500:
            return UnavailableError(f"The archive at {self.url} is unavailable. {words}")
        if status in (400, 403, 413, 500):
            return RefusedError(words)
        if response.has_redirect_location:
            place = response.headers["location"]
            return BackbriefError(f"{self.url} redirects to {place}, and no redirect is followed. Mend BACKBRIEF_URL.")
        return BackbriefError(f"{self.url} does not answer as a Backbrief archive does. {words} Check BACKBRIEF_URL.")


def _packed(body: BaseModel) -> bytes:
    plain = body.model_dump_json(exclude_defaults=True).encode()
    if len(plain) > MAX_UNPACKED_BYTES or len(packed := zstandard.compress(plain)) > MAX_UPLOAD_BYTES:
        limits = f"{MAX_UPLOAD_BYTES >> 20} MB compressed and {MAX_UNPACKED_BYTES >> 20} MB unpacked"
        raise RefusedError(f"It is over the limit for one upload, {limits}.")
    return packed


def _address(text: str | None) -> httpx.URL:
    if not text:
        raise ConfigError("BACKBRIEF_URL is not set. Set it to the archive's address, such as https://archive.example.")
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text.strip())
        url.host.encode("idna")  # the resolver would raise the same, later
        is_plain = not (url.userinfo or url.query or url.fragment)
        if url.scheme in ("http", "https") and url.host and is_plain and 0 < (url.port or 1) < 1 << 16:
            return url
    raise ConfigError("BACKBRIEF_URL should read https://HOST or http://HOST:PORT, with no password and no query.")


def _token(text: str | None) -> str:
    advice = "Where the archive is, `backbrief token create NAME --scope push` (or `read`) prints one."
    if not text:
        raise ConfigError(f"BACKBRIEF_TOKEN is not set. {advice}")
    if not re.fullmatch(r"[!-~]+", text.strip()):
        raise ConfigError(f"BACKBRIEF_TOKEN holds something other than a token. {advice}")
    return text.strip()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
