"""One POST, bounded in time and in size."""

import json
import logging
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx

from backbrief.llm.provider import CallError, Usage
from backbrief.schemas.llm import Result

_MAX_BODY_BYTES = 4 * 1024 * 1024
_CONNECT_SECONDS = 10

# At INFO, httpx logs each address whole, with any password or token in it.
logging.getLogger("httpx").setLevel(logging.WARNING)


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: httpx.Headers
    body: bytes


def post(url: httpx.URL, headers: dict[str, str], body: object, seconds: float, *, direct: bool) -> HttpResponse:
    """Posts JSON and reads the reply. `direct` bars any proxy.

    It follows no redirect, which would carry the key and the prompt elsewhere.
    """
    # No compression, so that the bound on bytes is a bound on memory.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity", "User-Agent": "backbrief", **headers}
    content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    late = CallError(Result.TIMEOUT, f"no answer within {seconds:g} s", outage=True, usage=Usage())
    with _client(url, seconds, direct) as client, closing(_Deadline(seconds)) as deadline:
        try:
            with client.stream("POST", url, headers=headers, content=content, extensions=deadline.hook) as stream:
                response = HttpResponse(stream.status_code, stream.headers, _read(stream))
        except httpx.ConnectTimeout:
            raise CallError(Result.ERROR, f"no connection to {url.netloc.decode()} in time", outage=True) from None
        except (httpx.ConnectError, httpx.ProxyError) as error:
            reason = f"cannot connect to {url.netloc.decode()}"
            raise CallError(Result.ERROR, reason, str(error), transient=True, outage=True) from None
        except httpx.TransportError as error:
            lost = CallError(
                Result.ERROR, "the connection broke", str(error), transient=True, outage=True, usage=Usage()
            )
            raise (late if deadline.cut or isinstance(error, httpx.TimeoutException) else lost) from None
        if deadline.cut:
            raise late
    return response


def _client(url: httpx.URL, seconds: float, direct: bool) -> httpx.Client:
    timeout = httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
    try:
        return httpx.Client(verify=_tls(url.scheme), trust_env=not direct, timeout=timeout, follow_redirects=False)
    except (ValueError, ImportError, OSError, httpx.InvalidURL):
        reason = "the proxy or certificate variables of the environment cannot be used"
        raise CallError(Result.ERROR, reason) from None


@cache
def _tls(scheme: str) -> ssl.SSLContext:
    """Makes the TLS context once.

    Loading the certificates takes longer than all the rest of a call, and plain HTTP needs none.
    """
    return httpx.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _read(stream: httpx.Response) -> bytes:
    body = bytearray()
    for chunk in stream.iter_raw():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            raise CallError(Result.ERROR, f"the reply is larger than {_MAX_BODY_BYTES >> 20} MiB", usage=Usage())
    return bytes(body)


class _Deadline:
    """Shuts the socket when time is up. httpx's own timeout starts again at each byte, even one of a header."""

    def __init__(self, seconds: float) -> None:
        self.cut = False
        self.hook = {"trace": self._on_event}
        self._at = time.monotonic() + seconds
        self._watched: list[tuple[socket.socket, threading.Timer]] = []

    def close(self) -> None:
        for connection, timer in self._watched:
            timer.cancel()
            timer.join()
            connection.close()

    def _on_event(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            # A copy, because TLS takes the original socket over.
            connection = info["return_value"].get_extra_info("socket").dup()
            timer = threading.Timer(self._at - time.monotonic(), self._cut, [connection])
            timer.daemon = True
            timer.start()
            self._watched.append((connection, timer))

    def _cut(self, connection: socket.socket) -> None:
        self.cut = True
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
