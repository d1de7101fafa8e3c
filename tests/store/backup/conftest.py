from contextlib import ExitStack
from pathlib import Path

import pytest

from backbrief.context import open_archive


@pytest.fixture
def released():
    """What version 0.1.0 stored, at schema 0010, for `tests.support.lived_in`. It is never made again."""
    return Path(__file__).with_name("schema-0010.backup")


@pytest.fixture
def move(archive, servers, _migrated_template, monkeypatch):
    """Points the test at another database: an empty archive or, unmigrated, one with no tables."""
    with ExitStack() as stack:

        def move(migrated=True):
            name = stack.enter_context(servers.database(_migrated_template if migrated else "template1"))
            monkeypatch.setenv("DATABASE_URL", servers.database_url(name))
            stack.callback(open_archive().engine.dispose)
            return open_archive()

        yield move
