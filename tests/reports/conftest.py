import pytest

from tests.support.archive import answer, import_files
from tests.support.provider import FakeProvider
from tests.support.web import Api


@pytest.fixture
def provider(archive, configure):
    with FakeProvider(answer()) as server:
        configure({"summaries": {"chain": [server.entry()]}})
        yield server


@pytest.fixture
def store(archive, tmp_path):
    """Imports transcripts, and returns the first."""
    return lambda *transcripts: import_files(*(each.write(tmp_path) for each in transcripts)) and transcripts[0]


@pytest.fixture
def api(archive):
    with Api(archive) as started:
        yield started
