import pytest

from tests.support.provider import FakeProvider


@pytest.fixture
def model(configure):
    """The one provider of `live.chain`."""
    with FakeProvider({"line": "Building the parser", "state": "working"}) as server:
        configure({"live": {"chain": [server.entry()]}})
        yield server
