"""Logging in, by a link or with a token, and out."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response

from backbrief.auth import logins
from backbrief.web.access import CHALLENGE, CurrentArchive
from backbrief.web.pages import cookies
from backbrief.web.pages.visit import Visit, go_to, render

public = APIRouter()
router = APIRouter()


@public.get("/login")
def follow_link(request: Request, archive: CurrentArchive, code: str = "") -> Response:
    if code and (cookie := logins.cookie_for_code(archive, code)):
        return _with_cookie(request, cookie, "/")
    if logins.scope_of(archive, cookies.cookie_of(request)):
        return go_to("/")
    if code:
        return login_page(request, f"That link was used before, or is over {logins.LINK_MINUTES} minutes old.", "/")
    return render(Visit(request), "login.html", message="", back="/")


@public.post("/login", dependencies=[Depends(cookies.require_same_origin)])
def log_in(
    request: Request, archive: CurrentArchive, token: Annotated[str, Form()] = "", back: Annotated[str, Form()] = "/"
) -> Response:
    if cookie := logins.cookie_for_token(archive, token.strip()):
        return _with_cookie(request, cookie, back)
    return login_page(request, "That token is unknown, was revoked, or has no right to read.", back)


@router.post("/logout")
def log_out(request: Request, archive: CurrentArchive) -> Response:
    cookie, response = cookies.cookie_of(request), go_to("/login")
    logins.log_out(archive, cookie)
    cookies.set_cookie(request, response, cookie, life=timedelta(0))
    return response


def login_page(request: Request, message: str, back: str) -> Response:
    response = render(Visit(request), "login.html", 401, message=message, back=back)
    response.headers.update(CHALLENGE)
    return response


def _with_cookie(request: Request, cookie: str, back: str) -> Response:
    response = go_to(back)
    response.headers["location"] = cookies.path_of(request, cookie) + response.headers["location"]
    cookies.set_cookie(request, response, cookie)
    return response
