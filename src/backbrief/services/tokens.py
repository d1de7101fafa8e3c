"""Makes, checks and revokes the API's tokens. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert

from backbrief.core.intake import storable
from backbrief.schemas.api import Scope
from backbrief.schemas.errors import BackbriefError, ConflictError, NotFoundError
from backbrief.services.archive import Archive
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


def create_token(archive: Archive, name: str, scope: Scope) -> str:
    """Returns the secret, which cannot be had again."""
    name = name.strip()
    if not (0 < len(name) <= _MAX_NAME_CHARS and name.isprintable()):
        raise BackbriefError(f"Give the token a name of 1 to {_MAX_NAME_CHARS} printable characters.")
    secret = f"bb_{secrets.token_urlsafe(32)}"
    new = insert(api_tokens).values(sha256=_hashed(secret), name=name, scope=scope.value)
    with archive.engine.begin() as connection:
        if not connection.scalar(new.on_conflict_do_nothing().returning(_token.name)):
            raise ConflictError(f"A token is already named {name}. Revoke it first, or choose another name.")
    return secret


def list_tokens(archive: Archive) -> list[Token]:
    with archive.engine.connect() as connection:
        return [Token(*row) for row in connection.execute(select(*_SHOWN).order_by(_token.created_at))]


def revoke_token(archive: Archive, name: str) -> None:
    revoke = update(api_tokens).where(_token.name == storable(name.strip()), _IN_FORCE).values(revoked_at=func.now())
    with archive.engine.begin() as connection:
        if not connection.execute(revoke).rowcount:
            raise NotFoundError(f"No token in force is named {name}. `backbrief token list` lists them.")


def authenticate(archive: Archive, secret: str) -> Token | None:
    this = _token.sha256 == _hashed(secret)
    with archive.engine.begin() as connection:
        row = connection.execute(select(*_SHOWN, _USE_IS_NEWS).where(this, _IN_FORCE)).first()
        if row is None:
            return None
        *shown, is_news = row
        if is_news:
            connection.execute(update(api_tokens).where(this).values(last_used_at=func.now()))
    return Token(*shown)


def _hashed(secret: str) -> str:
    """256 random bits need no salt and no slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()
