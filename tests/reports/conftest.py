import pytest

from tests.support.archive import import_files


@pytest.fixture
def store(archive, tmp_path):
    """Imports transcripts, and returns the first."""
    return lambda *transcripts: import_files(*(each.write(tmp_path) for each in transcripts)) and transcripts[0]
