"""Keeps tests away from the developer's transcripts, keys, agent programs and network."""

import ipaddress
import os
import shutil
import socket
import sys
from pathlib import Path

_TOOLS = ("sh", "bash", "env", "git", "cat", "echo", "printf", "sleep", "true", "false", "ls", "make", "uname")
_KEPT = ("LANG", "LC_ALL", "TMPDIR", "PYTEST_CURRENT_TEST", "COVERAGE_PROCESS_START")
_FOR_DOWNLOADS = ("SSL_CERT_", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "HF_HUB_", "HTTPS_PROXY", "NO_PROXY")


class OutsideNetworkError(RuntimeError):
    """No OSError, so that code which copes with a network fault cannot hide it."""


def link_tools(folder):
    """A folder to be the whole PATH. Any system folder might also hold an agent's program."""
    for name in _TOOLS:
        if path := shutil.which(name, path=os.defpath) or shutil.which(name):
            (folder / name).symlink_to(path)
    (folder / "backbrief").symlink_to(Path(sys.executable).with_name("backbrief"))
    for name in ("python", "python3"):
        # Through a link from elsewhere, Python would not find its virtual environment.
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (folder / name).chmod(0o755)
    return folder


def allowed_variables(environment, *, downloads=False):
    return {
        name: value
        for name, value in environment.items()
        if name in _KEPT or (downloads and name.upper().startswith(_FOR_DOWNLOADS))
    }


def require_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    if host in {None, "", "localhost"}:
        return
    try:
        if ipaddress.ip_address(host).is_loopback:
            return
    except ValueError:
        pass
    raise OutsideNetworkError(f"A test tried to reach {host}.")


def refuse_outside_sockets(monkeypatch):
    def checked(method):
        def call(self, *args):
            if self.family in {socket.AF_INET, socket.AF_INET6}:
                require_loopback(args[-1][0])
            return method(self, *args)

        return call

    def getaddrinfo(host, *args, look_up=socket.getaddrinfo, **kwargs):
        require_loopback(host)
        return look_up(host, *args, **kwargs)

    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, checked(getattr(socket.socket, name)))
    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
