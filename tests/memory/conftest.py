import pytest

from tests.support.memory import Teacher
from tests.support.provider import FakeProvider


@pytest.fixture
def teacher(archive, configure, tmp_path):
    with FakeProvider() as provider:
        configure({"summaries": {"chain": [provider.entry()]}})
        yield Teacher(provider, tmp_path / "transcripts")
