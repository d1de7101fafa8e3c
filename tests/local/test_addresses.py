import ssl
from dataclasses import replace

import pytest
from kombu import Connection

from backbrief.local.addresses import broker_url, database_url, socket_root
from backbrief.local.broker import broker_problem
from backbrief.schemas.errors import ConfigError
from backbrief.settings import load_settings


def _settings(**changes):
    return replace(load_settings(), **changes)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("redis://:p%40ss@localhost:6380/2", "redis://:p%40ss@localhost:6380/2"),
        ("unix:///run/redis.sock", "redis+socket:///run/redis.sock"),
        ("unix://:pw@/run/redis.sock?db=3", "redis+socket://:pw@/run/redis.sock?virtual_host=3"),
        ("rediss://localhost?ssl_cert_reqs=none", "rediss://localhost?ssl_cert_reqs=none"),
    ],
)
def test_a_redis_url_is_put_as_celery_writes_it(given, expected):
    assert broker_url(_settings(redis_url=given)) == expected


def test_tls_checks_the_certificate_unless_told_not_to():
    assert Connection(broker_url(_settings(redis_url="rediss://localhost"))).ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED


@pytest.mark.parametrize("url", ["amqp://:hunter2@localhost", "localhost:6379", "redis://:hunter2@localhost:x"])
def test_a_wrong_redis_url_is_named_without_its_password(url):
    with pytest.raises(ConfigError, match="REDIS_URL") as raised:
        broker_url(_settings(redis_url=url))
    assert "hunter2" not in str(raised.value)


def test_a_socket_url_reaches_the_database_number_that_it_names(servers):
    assert broker_problem(_settings(redis_url=f"{servers.redis_url}?db=3")) is None
    assert "out of range" in broker_problem(_settings(redis_url=f"{servers.redis_url}?db=99"))


def test_a_database_url_with_a_driver_is_made_fit_for_psql():
    assert database_url(_settings(database_url="postgresql+psycopg://u@localhost/d")) == "postgresql://u@localhost/d"


def test_two_paths_to_one_home_give_one_address(tmp_path):
    home = tmp_path / ("long" * 40)
    home.mkdir()
    (tmp_path / "link").symlink_to(home)
    assert socket_root(tmp_path / "link") == socket_root(home) != socket_root(home / "demo")
