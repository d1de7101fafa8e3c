"""Who gets in. The gate stands before every route, so a new one cannot be open by oversight."""

import re
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Security, params
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Send
from starlette.types import Scope as Connection

from backbrief.schemas.api import MAX_UPLOAD_BYTES, Scope
from backbrief.services.archive import Archive, open_archive
from backbrief.services.tokens import Token, authenticate
from backbrief.settings import Web, load_settings
from backbrief.web.errors import EXPECTED, response_to

HEALTH_PATH = "/api/health"

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d*)?")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_TOO_LARGE = f"The body is over {MAX_UPLOAD_BYTES >> 20} MB, the limit."


def current_archive(request: Request) -> Archive:
    archive: Archive = request.state.archive
    return archive


CurrentArchive = Annotated[Archive, Depends(current_archive)]


def needs(scope: Scope) -> params.Depends:
    """A dependency for a router, or for one route that needs more than its router does."""

    # The second argument only tells OpenAPI of the token: the gate has checked it.
    async def check(request: Request, _scheme: Annotated[object, Security(HTTPBearer(auto_error=False))]) -> None:
        token: Token = request.state.token
        if token.scope not in (scope, Scope.ADMIN):
            raise HTTPException(403, f"This needs a token with the scope {scope}, and this one has {token.scope}.")

    return params.Depends(check)


class Gate:
    """Checks the Host header, the token and the stated size, in that order, before a byte of the body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._archive: Archive | None = None

    async def __call__(self, connection: Connection, receive: Receive, send: Send) -> None:
        if connection["type"] != "lifespan":
            try:
                await run_in_threadpool(self._admit, connection)
            except EXPECTED as error:
                await response_to(error)(connection, receive, send)
                return
        await self._app(connection, _bounded(receive), send)

    def _admit(self, connection: Connection) -> None:
        headers, archive = Headers(scope=connection), self._open()
        _check_host(headers.get("host", ""), archive.config.web)
        if connection["path"] != HEALTH_PATH:
            connection.setdefault("state", {}).update(archive=archive, token=_token(archive, headers))
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            raise HTTPException(413, _TOO_LARGE)

    def _open(self) -> Archive:
        """An edit of the config holds from the next request. Until then the archive keeps its redactor."""
        settings = load_settings()
        if self._archive is None or self._archive.settings != settings:
            self._archive = open_archive(settings)
        return self._archive


def _check_host(header: str, web: Web) -> None:
    if not (name := _host_name(header)):
        raise HTTPException(400, "The Host header is missing or malformed.")
    if name not in {_host_name(each) or each.lower() for each in (*_LOOPBACK, web.host, *web.allowed_hosts)}:
        advice = f'Add "{name}" to web.allowedHosts in its config.'
        raise HTTPException(400, f"The archive does not answer to the name {name}. {advice}")


def _host_name(text: str) -> str | None:
    match = _HOST.fullmatch(text.strip().lower())
    return (match[1] or match[2]).rstrip(".") if match else None


def _token(archive: Archive, headers: Headers) -> Token:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        advice = "`backbrief token create` makes one."
        raise HTTPException(401, f"Send a token as `Authorization: Bearer TOKEN`. {advice}", _CHALLENGE)
    if (token := authenticate(archive, secret.strip())) is None:
        raise HTTPException(401, "The token is unknown or was revoked.", _CHALLENGE)
    return token


def _bounded(receive: Receive) -> Receive:
    """For a body that is sent in chunks, and states no size."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_UPLOAD_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counting
