import shutil
import subprocess
from dataclasses import replace

import pytest
from sqlalchemy import text

from backbrief.local.broker import broker_problem
from backbrief.local.home import link_sockets, prepare_home, unlink_sockets
from backbrief.local.postgres import embedded_postgres
from backbrief.settings import load_settings
from tests.support.servers import running


@pytest.mark.parametrize("_attempt", [1, 2])
def test_every_test_gets_a_migrated_database_of_its_own(archive, _attempt):
    with archive.engine.begin() as connection:
        assert connection.scalar(text("SELECT count(*) FROM jobs")) == 0
        connection.execute(text("DROP TABLE jobs CASCADE"))
    assert broker_problem(archive.settings) is None


def test_the_cluster_is_utf8_compressed_with_lz4_and_off_the_network(archive):
    expected = {"server_encoding": "UTF8", "default_toast_compression": "lz4", "listen_addresses": ""}
    with archive.engine.connect() as connection:
        assert {name: connection.scalar(text(f"SHOW {name}")) for name in expected} == expected
        assert connection.scalar(text("SELECT lower('ÉЖ')")) == "éж"


def test_postgres_starts_when_its_old_pid_now_belongs_to_another_program(binaries, request):
    settings = load_settings()
    prepare_home(settings.home)
    link_sockets(settings.home)
    request.addfinalizer(lambda: unlink_sockets(settings.home))
    lock = settings.home / "postgres" / "data" / "postmaster.pid"
    with embedded_postgres(settings, binaries) as postgres, running(postgres, settings.home):
        _, _, rest = lock.read_text().partition("\n")
    with replace(postgres, command=["sleep", "60"], open_files=()).start(subprocess.DEVNULL) as other:
        try:
            lock.write_text(f"{other.pid}\n{rest}")
            shutil.chown(lock, lock.parent.stat().st_uid)
            with embedded_postgres(settings, binaries) as postgres, running(postgres, settings.home):
                assert postgres.is_ready()
        finally:
            other.kill()
