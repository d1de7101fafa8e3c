"""Importing this refuses every address but loopback. On the tests' PYTHONPATH, it loads in each subprocess too."""

import ipaddress
import os
import socket


def _require_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        loopback = host in {None, "", "localhost"}
    if not loopback and not os.environ.get("TEST_MAY_DOWNLOAD"):
        # No OSError, so that code which copes with a network fault cannot hide it.
        raise RuntimeError(f"A test tried to reach {host}.")


def _checked(method):
    def call(self, *args):
        if self.family in {socket.AF_INET, socket.AF_INET6}:
            _require_loopback(args[-1][0])
        return method(self, *args)

    return call


def _getaddrinfo(host, *args, look_up=socket.getaddrinfo, **kwargs):
    _require_loopback(host)
    return look_up(host, *args, **kwargs)


for _name in ("connect", "connect_ex", "sendto"):
    setattr(socket.socket, _name, _checked(getattr(socket.socket, _name)))
socket.getaddrinfo = _getaddrinfo
