"""Logs browsers in. A link's code and a cookie are random, and only their hashes are stored."""

import secrets
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, delete, func, insert, select

from backbrief.auth.tokens import active_token, authenticate, hashed
from backbrief.context import Archive
from backbrief.local.addresses import web_url
from backbrief.schemas.api import Scope
from backbrief.store.tables.tokens import logins

LINK_MINUTES = 10
COOKIE_LIFE = timedelta(days=30)

# Rows of the kind "cookie" open nothing: browsers sent those to every server on the archive's host.
_CODE, _COOKIE = "code", "private cookie"
_login = logins.c


def login_link(archive: Archive) -> str:
    """Makes a link that logs a browser in.

    It works once and briefly, so a terminal's scrollback holds nothing that lasts.
    """
    return f"{web_url(archive.settings)}/login?code={_issue(archive, _CODE, timedelta(minutes=LINK_MINUTES))}"


def cookie_for_code(archive: Archive, code: str) -> str | None:
    with archive.engine.begin() as connection:
        was_good = connection.execute(delete(logins).where(_is(_CODE, code))).rowcount
    return _issue(archive, _COOKIE, COOKIE_LIFE) if was_good else None


def cookie_for_token(archive: Archive, secret: str) -> str | None:
    token = authenticate(archive, secret)
    if token is None or token.scope not in (Scope.READ, Scope.ADMIN):
        return None
    return _issue(archive, _COOKIE, COOKIE_LIFE, hashed(secret))


def scope_of(archive: Archive, cookie: str) -> str | None:
    """Returns a cookie's scope: None once it has ended, or the token that it came from is revoked."""
    with archive.engine.connect() as connection:
        row = connection.execute(select(_login.token_sha256).where(_is(_COOKIE, cookie))).first()
    if row is None:
        return None
    if row.token_sha256 is None:
        return Scope.ADMIN
    token = active_token(archive, row.token_sha256)
    return token.scope if token else None


def log_out(archive: Archive, cookie: str) -> None:
    with archive.engine.begin() as connection:
        connection.execute(delete(logins).where(_is(_COOKIE, cookie)))


def log_out_everywhere(archive: Archive) -> None:
    """Ends every login and every unused link."""
    with archive.engine.begin() as connection:
        connection.execute(delete(logins))


def _issue(archive: Archive, kind: str, life: timedelta, token_sha256: str | None = None) -> str:
    secret = secrets.token_hex(32 if kind == _COOKIE else 16)
    new = {"sha256": hashed(secret), "kind": kind, "token_sha256": token_sha256, "expires_at": func.now() + life}
    with archive.engine.begin() as connection:
        connection.execute(delete(logins).where(_login.expires_at < func.now()))
        connection.execute(insert(logins).values(new))
    return secret


def _is(kind: str, secret: str) -> ColumnElement[bool]:
    return and_(_login.sha256 == hashed(secret), _login.kind == kind, _login.expires_at > func.now())
