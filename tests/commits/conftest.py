import json

import pytest

from tests.support.archive import import_files
from tests.support.git import Repo


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "orchard")


@pytest.fixture
def keep(archive, tmp_path):
    """Archives transcripts."""
    return lambda *transcripts: import_files(*(each.write(tmp_path / "projects") for each in transcripts))


@pytest.fixture
def ask(archive, run):
    """Runs a command that must succeed, and returns its JSON."""

    def ask(*arguments, **variables):
        status, out, err = run(*arguments, "--json", **variables)
        assert not status, err
        return json.loads(out)

    return ask


@pytest.fixture
def behind(ask):
    """Lists a commit's sessions, as their native ids with the basis."""
    return lambda sha: [(each["native_id"], each["basis"]) for each in ask("commit", sha)["sessions"]]
