"""Makes, checks and revokes the API's tokens. Only their hashes are stored."""

import hashlib
import secrets
import shlex
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid5

from sqlalchemy import Connection, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from backbrief.context import Archive
from backbrief.core.storable import storable
from backbrief.core.text import one_line
from backbrief.schemas.api import MAX_USER_CHARS, Scope
from backbrief.schemas.errors import BackbriefError, ConflictError, NotFoundError
from backbrief.schemas.event import ID_NAMESPACE
from backbrief.store.locks import lock
from backbrief.store.rows import fetch_all, fetch_one
from backbrief.store.tables.tokens import api_tokens

_MAX_NAME_CHARS = 100

_token = api_tokens.c
_SHOWN = (
    _token.name,
    _token.scope,
    _token.created_at,
    _token.last_used_at,
    _token.revoked_at,
    _token.host,
    _token.user_name.label("user"),
)
_IS_ACTIVE = _token.revoked_at.is_(None)
# So that a burst of requests is not a burst of writes to one row.
_USE_IS_STALE = func.coalesce(_token.last_used_at < func.now() - timedelta(minutes=1), True)


@dataclass(frozen=True)
class Token:
    name: str
    scope: str
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None
    host: str | None
    """The only host that a push token may upload for. None until its first upload."""
    user: str | None
    """Whose sessions a push token uploads. None until an upload names a user."""

    @property
    def id(self) -> UUID:
        """Identifies the token across rotations. A later token of the same name has another id."""
        return uuid5(ID_NAMESPACE, f"token\n{self.name}\n{self.created_at.astimezone(UTC).isoformat()}")


def create_token(archive: Archive, name: str, scope: Scope, host: str | None = None, user: str | None = None) -> str:
    """Stores a new token and returns its secret, which cannot be had again."""
    name = name.strip()
    if not (0 < len(name) <= _MAX_NAME_CHARS and name.isprintable()):
        raise BackbriefError(f"Give the token a name of 1 to {_MAX_NAME_CHARS} printable characters.")
    if (host or user) and scope is not Scope.PUSH:
        raise BackbriefError("Only a push token is tied to a host or a user.")
    secret = _new_secret()
    new = insert(api_tokens).values(
        sha256=hashed(secret),
        name=name,
        scope=scope.value,
        host=storable(host or "").strip() or None,
        user_name=_user_name(archive, user),
    )
    with archive.engine.begin() as connection:
        if not connection.scalar(new.on_conflict_do_nothing().returning(_token.name)):
            raise ConflictError(f"A token is already named {name}. Revoke it first, or choose another name.")
    return secret


def list_tokens(archive: Archive) -> list[Token]:
    with archive.engine.connect() as connection:
        return fetch_all(connection, Token, select(*_SHOWN).order_by(_token.created_at))


def revoke_token(archive: Archive, name: str) -> None:
    with archive.engine.begin() as connection:
        _revoke(connection, name)


def rotate_token(archive: Archive, name: str) -> str:
    """Revokes a secret and returns its successor, which reaches the same conversations."""
    secret = _new_secret()
    with archive.engine.begin() as connection:
        old = _revoke(connection, name)
        same = {"name": old.name, "scope": old.scope, "created_at": old.created_at, "host": old.host}
        connection.execute(insert(api_tokens).values(sha256=hashed(secret), user_name=old.user, **same))
    return secret


def _revoke(connection: Connection, name: str) -> Token:
    revoke = update(api_tokens).where(_token.name == storable(name.strip()), _IS_ACTIVE).values(revoked_at=func.now())
    if (token := fetch_one(connection, Token, revoke.returning(*_SHOWN))) is None:
        raise NotFoundError(f"No token in force is named {name}. `backbrief token list` lists them.")
    return token


def _new_secret() -> str:
    return f"bb_{secrets.token_urlsafe(32)}"


def authenticate(archive: Archive, secret: str) -> Token | None:
    return active_token(archive, hashed(secret))


def active_token(archive: Archive, sha256: str) -> Token | None:
    """Finds the unrevoked token with this hash, and records its use."""
    this = _token.sha256 == sha256
    with archive.engine.begin() as connection:
        if token := fetch_one(connection, Token, select(*_SHOWN).where(this, _IS_ACTIVE)):
            connection.execute(update(api_tokens).where(this, _USE_IS_STALE).values(last_used_at=func.now()))
    return token


def host_refusal(archive: Archive, token: Token, host: str) -> str | None:
    """Says why a token may not upload for a host, if so. A push token is tied to the first that it names."""
    host = archive.redactor.redact(storable(host))
    if token.scope != Scope.PUSH or token.host == host:
        return None
    with archive.engine.begin() as connection:
        lock(connection, "token hosts")
        this = (_token.name == token.name, _IS_ACTIVE)
        tied = connection.scalar(select(_token.host).where(*this))
        if tied is None and not connection.scalar(select(exists().where(_token.host == host, _IS_ACTIVE))):
            connection.execute(update(api_tokens).where(*this).values(host=host))
            return None
    if tied == host:
        return None
    reason = (
        f"This token is tied to the host {tied}, not {host}." if tied else f"Another token is tied to the host {host}."
    )
    create = f"backbrief token create NAME --scope push --host {shlex.quote(host)}"
    return f"{reason} Set `host` in this machine's config, or get a token from `{create}` on the archive."


def uploading_user(archive: Archive, token: Token, named: str | None) -> str | None:
    """Says whose an upload is. A push token is tied to the first user that it names, whatever it names later."""
    user = token.user or _user_name(archive, named)
    if token.scope != Scope.PUSH or user == token.user:
        return user
    tie = update(api_tokens).where(_token.name == token.name, _IS_ACTIVE)
    with archive.engine.begin() as connection:
        tied: str | None = connection.scalar(
            tie.values(user_name=func.coalesce(_token.user_name, user)).returning(_token.user_name)
        )
    return tied


def _user_name(archive: Archive, text: str | None) -> str | None:
    return one_line(archive.redactor.redact(storable(text or "")), MAX_USER_CHARS) or None


def hashed(secret: str) -> str:
    """Hashes a secret for storage. 256 random bits need no salt and no slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()
