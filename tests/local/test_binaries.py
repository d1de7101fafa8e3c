import pytest

from backbrief.local import binaries as module
from backbrief.local.binaries import Binaries
from backbrief.schemas.errors import UnavailableError
from tests.support.cli import free_port


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """Nothing is downloaded yet, and the only way out is a proxy that is not there. Returns the PATH's folder."""
    monkeypatch.setenv("BACKBRIEF_SERVERS", str(tmp_path / "servers"))
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(module, "_POSTGRES_ELSEWHERE", ())
    return tmp_path


def _install(folder, name, version):
    (folder / name).write_text(f"#!/bin/sh\necho '{version}'\n")
    (folder / name).chmod(0o755)


def test_offline_the_servers_on_the_path_are_used_and_the_download_is_not_marked_done(offline):
    _install(offline, "initdb", "")
    _install(offline, "postgres", "postgres (PostgreSQL) 16.4")
    _install(offline, "redis-server", "Redis server v=7.0.15")
    found = Binaries(print)
    assert (found.postgres(None), found.redis()) == (offline, offline / "redis-server")
    assert not list(offline.glob("servers/*/installed"))
    with pytest.raises(UnavailableError, match="install Postgres 18"):
        found.postgres(18)


def test_offline_with_servers_too_old_the_error_gives_the_ways_out(offline):
    _install(offline, "initdb", "")
    _install(offline, "postgres", "postgres (PostgreSQL) 12.1")
    _install(offline, "redis-server", "Redis server v=6.0.16")
    found = Binaries(print)
    with pytest.raises(UnavailableError, match="install Postgres 15 or later, or set DATABASE_URL"):
        found.postgres(None)
    with pytest.raises(UnavailableError, match="or set REDIS_URL"):
        found.redis()


def test_a_cluster_of_another_major_version_gets_that_version_or_an_error(offline):
    _install(offline, "initdb", "")
    _install(offline, "postgres", "postgres (PostgreSQL) 16.4")
    assert Binaries(print).postgres(16) == offline
    with pytest.raises(UnavailableError, match="made by Postgres 17"):
        Binaries(print).postgres(17)
