"""Where the database, the broker, the API and Flower listen."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from backbrief.schemas.errors import ConfigError
from backbrief.settings import Settings

DATABASE_NAME = "backbrief"
POSTGRES_FOLDER = "postgres"
POSTGRES_PORT = 5432
"""Only names the socket: the embedded server opens no TCP port."""
REDIS_SOCKET = "run/redis.sock"

# A socket's path may have 103 bytes, and it goes into URLs that three libraries unquote in different ways.
_FIT_FOR_SOCKETS = re.compile(r"[\w./-]{1,75}", re.ASCII)


def database_url(settings: Settings) -> str:
    if settings.database_url:
        # libpq knows nothing of SQLAlchemy's "+driver".
        return re.sub(r"^postgres(ql)?\+\w+:", "postgresql:", settings.database_url)
    folder = socket_root(settings.home) / POSTGRES_FOLDER
    return f"postgresql://{DATABASE_NAME}@/{DATABASE_NAME}?host={folder}&port={POSTGRES_PORT}"


def broker_url(settings: Settings) -> str:
    """Returns the broker's address as Celery and kombu write it."""
    url = settings.redis_url or f"unix://{socket_root(settings.home) / REDIS_SOCKET}"
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError as error:
        raise ConfigError("REDIS_URL is no URL. It should read redis://:PASSWORD@HOST:PORT/0.") from error
    query = dict(parse_qsl(parts.query))
    if parts.scheme in {"unix", "redis+socket"}:
        scheme = "redis+socket"
        query = {"virtual_host" if key == "db" else key: value for key, value in query.items()}
    elif parts.scheme in {"redis", "rediss"}:
        scheme = parts.scheme
    else:
        raise ConfigError("REDIS_URL should begin with redis://, rediss:// or unix://.")
    if scheme == "rediss":
        query.setdefault("ssl_cert_reqs", "required")  # left to itself, kombu accepts any certificate
    return f"{scheme}://{parts.netloc}{parts.path}?{urlencode(query)}".removesuffix("?")


def web_url(settings: Settings) -> str:
    return _from_here(settings.config.web.host, settings.config.web.port)


def flower_url(settings: Settings) -> str:
    return _from_here(settings.config.flower.host, settings.config.flower.port)


def _from_here(host: str, port: int) -> str:
    """Turns an address to listen on into one by which this machine reaches it."""
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def socket_root(home: Path) -> Path:
    """The home, or a short link to it. The sockets themselves are always in the home, which keeps them private."""
    home = home.resolve()
    if _FIT_FOR_SOCKETS.fullmatch(str(home)):
        return home
    # Not TMPDIR: it may be long itself, and differs between a shell, cron and an agent's hook.
    link = Path(f"/tmp/backbrief-{os.geteuid()}-{hashlib.sha256(bytes(home)).hexdigest()[:16]}")
    if os.path.lexists(link) and link.lstat().st_uid != os.geteuid():
        raise ConfigError(f"{link} belongs to another user. Have it removed, or give BACKBRIEF_HOME a shorter path.")
    return link
