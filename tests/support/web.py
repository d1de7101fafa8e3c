"""The API under a real uvicorn, on a free loopback port. It serves whichever archive the test's environment names."""

import socket
import threading

import httpx
import uvicorn

from backbrief.auth.tokens import create_token
from backbrief.schemas.api import Scope
from backbrief.web.app import create_app
from tests.support.cli import free_port, wait_until


class Api:
    """`around` may wrap the app, as a proxy in front of it would."""

    def __init__(self, archive, around=lambda app: app):
        self.archive, self.port = archive, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._app, self._tokens = around(create_app()), {}
        self._http = httpx.Client(base_url=self.url, timeout=60, headers={"Connection": "close"})

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._http.close()

    def start(self):
        self._server = uvicorn.Server(uvicorn.Config(self._app, port=self.port, log_config=None, ws="none"))
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def token(self, scope):
        """One of each scope, named after it."""
        if scope not in self._tokens:
            self._tokens[scope] = create_token(self.archive, scope, Scope(scope))
        return self._tokens[scope]

    def request(self, method, path, scope="admin", headers=None, **options):
        login = {"Authorization": f"Bearer {self.token(scope)}"} if scope else {}
        return self._http.request(method, path, headers=login | (headers or {}), **options)

    def status_before_body(self, path, headers):
        """Sends the head of a POST and no body."""
        head = "".join(f"{name}: {value}\r\n" for name, value in {"Host": "localhost", **headers}.items())
        with socket.create_connection(("127.0.0.1", self.port), timeout=20) as connection:
            connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode())
            return int(connection.recv(100).split()[1])
