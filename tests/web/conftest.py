import pytest

from tests.support.web import Api


@pytest.fixture
def api(archive):
    with Api(archive) as started:
        yield started
