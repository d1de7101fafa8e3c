"""Serves a logged-in browser's pages under a path that only it knows.

A browser sends a cookie to every port of its host, but only within the cookie's path. So a cookie that is tied to a
secret path reaches no other server on 127.0.0.1. A secret name under `.localhost` would do too, but not in Safari.
"""

import hmac
import re

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Scope, Send

_DIGITS = 20
_PREFIX = re.compile(rf"/-/[0-9a-f]{{{_DIGITS}}}(?=/|\Z)")
# Other people's text cannot match: its quotes are escaped.
_OWN_LINK = re.compile(r'((?:href|action)=")(?=/(?!/|static/))')


def prefix_for(cookie: str) -> str:
    return "/-/" + hmac.new(cookie.encode(), b"path", "sha256").hexdigest()[:_DIGITS]


def prefix_of(request: Request) -> str:
    """Returns the private path under which a request came, or nothing."""
    return str(request.scope.get("private_prefix", ""))


def strip_prefix(connection: Scope) -> Scope:
    """Takes the private path off a request, so that routes see their plain addresses."""
    if not (match := _PREFIX.match(connection.get("path", ""))):
        return connection
    return {**connection, "path": connection["path"][match.end() :] or "/", "private_prefix": match[0]}


def with_prefixed_links(html: str, prefix: str) -> str:
    return _OWN_LINK.sub(rf"\g<1>{prefix}", html) if prefix else html


def prefixing_redirects(send: Send, prefix: str) -> Send:
    """Keeps a redirect under the private path, unless it comes with a new cookie and so names its own."""

    async def prefixed(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            if "location" in headers and "set-cookie" not in headers:
                headers["location"] = prefix + headers["location"]
        await send(message)

    return prefixed
