import pytest
from sqlalchemy import text

from backbrief.local.broker import broker_problem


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
