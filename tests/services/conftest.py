import pytest

from tests.support.archive import import_files


@pytest.fixture
def store(archive, tmp_path):
    def write_and_import(transcript):
        import_files(transcript.write(tmp_path))
        return transcript

    return write_and_import
