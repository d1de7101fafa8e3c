import pytest

from backbrief import Client
from tests.conversations.talk import faithful
from tests.support.provider import FakeProvider
from tests.support.web import Api


@pytest.fixture
def model(configure):
    with FakeProvider(faithful) as provider:
        configure({"summaries": {"chain": [provider.entry()]}})
        yield provider


@pytest.fixture
def api(model, archive):
    with Api(archive) as started:
        yield started


@pytest.fixture
def client(api):
    with Client(api.url, api.token("app"), enable_session_summaries=True) as opened:
        yield opened
