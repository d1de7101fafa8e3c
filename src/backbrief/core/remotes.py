"""Spells a repository's address one way, however git was told it."""

import re
from urllib.parse import unquote

_MAX_CHARS = 4096
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?(?P<host>\[[0-9a-f:]+\]|[\w.-]+)(?::\d*)?[/:](?P<path>[^?#]*)")
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[\w.-]{2,}):(?!//|:)(?P<path>[^?#]*)")
_HOST_ALIASES = {"ssh.github.com": "github.com", "www.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


def normalised_remote(address: str) -> str | None:
    """Returns host and path, such as `github.com/acme/shop`, or None for what is no address on a network."""
    address = address.strip().lower()
    if len(address) > _MAX_CHARS or address.startswith("file:"):
        return None
    if not (match := _URL.match(address) or _SCP.match(address)):
        return None
    path = "/".join(filter(None, unquote(match["path"]).lower().split("/"))).removesuffix(".git").rstrip("/")
    # An `@` past the host is the rest of a password that held a slash.
    if not path or "@" in path or not path.isprintable():
        return None
    return f"{_HOST_ALIASES.get(match['host'], match['host'])}/{path}"
