import pytest

from tests.support.archive import answer, import_files
from tests.support.provider import FakeProvider


@pytest.fixture
def provider(archive, configure):
    with FakeProvider(answer()) as server:
        configure({"summaries": {"chain": [server.entry()]}})
        yield server


@pytest.fixture
def store(archive, tmp_path):
    def write_and_import(transcript):
        import_files(transcript.write(tmp_path))
        return transcript

    return write_and_import
