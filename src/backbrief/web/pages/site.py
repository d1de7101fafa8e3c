"""The pages as an app of their own, which alone takes cookies and answers in HTML."""

import json

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from backbrief.auth import logins
from backbrief.context import Archive
from backbrief.schemas import api
from backbrief.web.access import CHALLENGE, AccessMiddleware, bearer_scope, needs
from backbrief.web.errors import EXPECTED, response_to
from backbrief.web.pages import (
    actions,
    assets,
    commits,
    cookies,
    facts,
    login,
    operations,
    private_path,
    reports,
    sessions,
    standup,
)
from backbrief.web.pages.visit import Visit, render

_MAX_FORM_BYTES = 1 << 20
_READING = (standup.router, reports.router, sessions.router, commits.router, facts.router, operations.router)
_PUBLIC = (login.public, assets.router)


def _folder(path: str) -> str:
    return path.removeprefix("/").partition("/")[0]


def _folders(*routers: APIRouter) -> set[str]:
    return {_folder(getattr(route, "path", "")) for router in routers for route in router.routes}


_OPEN_FOLDERS = _folders(*_PUBLIC)
_FOLDERS = _OPEN_FOLDERS | _folders(*_READING, actions.router, login.router)


class Pages:
    """Takes the requests for pages, and a browser's for an address that does not exist."""

    def __init__(self, app: ASGIApp) -> None:
        self._api, self._pages = app, _create_pages()

    async def __call__(self, connection: Scope, receive: Receive, send: Send) -> None:
        connection = private_path.strip_prefix(connection)
        if prefix := connection.get("private_prefix"):
            await self._pages(connection, receive, private_path.prefixing_redirects(send, prefix))
        else:
            await (self._pages if _is_page(connection) else self._api)(connection, receive, send)


def _is_page(connection: Scope) -> bool:
    if connection["type"] != "http" or (folder := _folder(connection["path"])) in ("api", "openapi.json"):
        return False
    return folder in _FOLDERS or "text/html" in Headers(scope=connection).get("accept", "")


def _create_pages() -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.add_middleware(AccessMiddleware, identify=_visitor, refuse=_error_page, max_bytes=_MAX_FORM_BYTES)
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, _error_page)
    for router in _PUBLIC:
        app.include_router(router)
    for router in _READING:
        app.include_router(router, dependencies=[needs(api.Scope.READ)])
    app.include_router(login.router, dependencies=[Depends(cookies.require_own_form)])
    app.include_router(actions.router, dependencies=[needs(api.Scope.ADMIN), Depends(cookies.require_own_form)])
    return app


def _visitor(archive: Archive, request: Request) -> str | None:
    if _folder(request.scope["path"]) in _OPEN_FOLDERS:
        return None
    if cookies.has_bearer(request):
        return bearer_scope(archive, request)
    if (cookie := cookies.cookie_of(request)) and (scope := logins.scope_of(archive, cookie)):
        return scope
    raise HTTPException(401, "Your login has ended." if cookie else "", CHALLENGE)


def _error_page(request: Request, error: Exception) -> Response:
    """Renders an error with the status and the words that the API has for it."""
    answer = response_to(error)
    message = json.loads(bytes(answer.body))["error"]["message"]
    if answer.status_code == 401:
        return login.login_page(request, message, Visit(request).here if request.method == "GET" else "/")
    return render(Visit(request), "error.html", answer.status_code, status=answer.status_code, message=message)
