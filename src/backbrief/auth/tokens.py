"""Makes, checks and revokes the API's tokens. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid5

from sqlalchemy import Connection, func, select, update
from sqlalchemy.dialects.postgresql import insert

from backbrief.context import Archive
from backbrief.core.storable import storable
from backbrief.schemas.api import Scope
from backbrief.schemas.errors import BackbriefError, ConflictError, NotFoundError
from backbrief.schemas.event import ID_NAMESPACE
from backbrief.store.tables.tokens import api_tokens

_MAX_NAME_CHARS = 100

_token = api_tokens.c
_SHOWN = (_token.name, _token.scope, _token.created_at, _token.last_used_at, _token.revoked_at)
_IN_FORCE = _token.revoked_at.is_(None)
# So that a burst of requests is not a burst of writes to one row.
_USE_IS_NEWS = func.coalesce(_token.last_used_at < func.now() - timedelta(minutes=1), True)


@dataclass(frozen=True)
class Token:
    name: str
    scope: str
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None

    @property
    def id(self) -> UUID:
        """Lasts through a rotation. A later token of the same name has another."""
        return uuid5(ID_NAMESPACE, f"token\n{self.name}\n{self.created_at.astimezone(UTC).isoformat()}")


def create_token(archive: Archive, name: str, scope: Scope) -> str:
    """Returns the secret, which cannot be had again."""
    name = name.strip()
    if not (0 < len(name) <= _MAX_NAME_CHARS and name.isprintable()):
        raise BackbriefError(f"Give the token a name of 1 to {_MAX_NAME_CHARS} printable characters.")
    secret = _new_secret()
    new = insert(api_tokens).values(sha256=hashed(secret), name=name, scope=scope.value)
    with archive.engine.begin() as connection:
        if not connection.scalar(new.on_conflict_do_nothing().returning(_token.name)):
            raise ConflictError(f"A token is already named {name}. Revoke it first, or choose another name.")
    return secret


def list_tokens(archive: Archive) -> list[Token]:
    with archive.engine.connect() as connection:
        return [Token(*row) for row in connection.execute(select(*_SHOWN).order_by(_token.created_at))]


def revoke_token(archive: Archive, name: str) -> None:
    with archive.engine.begin() as connection:
        _revoke(connection, name)


def rotate_token(archive: Archive, name: str) -> str:
    """Revokes a secret and returns its successor, which reaches the same conversations."""
    secret = _new_secret()
    with archive.engine.begin() as connection:
        old = _revoke(connection, name)
        same = {"name": old.name, "scope": old.scope, "created_at": old.created_at}
        connection.execute(insert(api_tokens).values(sha256=hashed(secret), **same))
    return secret


def _revoke(connection: Connection, name: str) -> Token:
    revoke = update(api_tokens).where(_token.name == storable(name.strip()), _IN_FORCE).values(revoked_at=func.now())
    if (row := connection.execute(revoke.returning(*_SHOWN)).first()) is None:
        raise NotFoundError(f"No token in force is named {name}. `backbrief token list` lists them.")
    return Token(*row)


def _new_secret() -> str:
    return f"bb_{secrets.token_urlsafe(32)}"


def authenticate(archive: Archive, secret: str) -> Token | None:
    return token_in_force(archive, hashed(secret))


def token_in_force(archive: Archive, sha256: str) -> Token | None:
    """Also notes its use."""
    this = _token.sha256 == sha256
    with archive.engine.begin() as connection:
        row = connection.execute(select(*_SHOWN, _USE_IS_NEWS).where(this, _IN_FORCE)).first()
        if row is None:
            return None
        *shown, is_news = row
        if is_news:
            connection.execute(update(api_tokens).where(this).values(last_used_at=func.now()))
    return Token(*shown)


def hashed(secret: str) -> str:
    """256 random bits need no salt and no slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()
