"""The embedded Valkey, and a check that a broker answers."""

import os
from pathlib import Path

from kombu import Connection
from redis import RedisError

from backbrief.local.addresses import REDIS_SOCKET, broker_url
from backbrief.local.binaries import Binaries
from backbrief.local.program import Program
from backbrief.schemas.errors import UnavailableError
from backbrief.settings import Settings


def embedded_broker(settings: Settings, binaries: Binaries) -> Program:
    socket = settings.home / REDIS_SOCKET
    # Nothing is saved: the broker carries only wake-ups, and the sweep sends lost ones again.
    options = ["--port", "0", "--unixsocket", socket.name, "--unixsocketperm", "600", "--save", ""]
    options += ["--hz", "2"]  # its housekeeping, which is all that it does while idle
    command: list[str | Path] = [binaries.redis(), *options]
    return Program(
        "redis",
        command,
        lambda: broker_problem(settings) is None,
        server=True,
        env={"PATH": os.defpath},
        cwd=socket.parent,
    )


def require_broker(settings: Settings) -> None:
    if problem := broker_problem(settings):
        advice = "Check REDIS_URL" if settings.redis_url else "Start it with `backbrief up`, or set REDIS_URL"
        raise UnavailableError(f"The broker does not answer. {advice}. ({problem})")


def broker_problem(settings: Settings) -> str | None:
    options = {"socket_timeout": 5, "socket_connect_timeout": 5}
    with Connection(broker_url(settings), transport_options=options) as connection:
        try:
            connection.ensure_connection(max_retries=0, reraise_as_library_errors=False)
        except (RedisError, OSError) as error:
            return str(error)
    return None
