"""Fixtures that put sessions into the archive."""

from datetime import UTC, datetime, timedelta

import pytest

from backbrief.schemas.event import session_uuid
from tests.support.archive import answer, import_files, parser_fix, rows, summarize
from tests.support.hermes import StateDb


@pytest.fixture
def store(archive, tmp_path):
    """Imports transcripts, and returns the first."""
    return lambda *transcripts: import_files(*(each.write(tmp_path) for each in transcripts)) and transcripts[0]


@pytest.fixture
def take_in(archive, tmp_path):
    """Writes and imports transcripts, and returns their sessions' ids."""

    def take_in(*transcripts):
        import_files(*(transcript.write(tmp_path / "projects") for transcript in transcripts))
        return [
            str(session_uuid("claude-code", each.native_id, each.session_id if each.agent_id else ""))
            for each in transcripts
        ]

    return take_in


@pytest.fixture
def sql(archive):
    """Rows as tuples or, of one column, as values."""
    return lambda query, **values: [row[0] if len(row) == 1 else tuple(row) for row in rows(query, **values)]


@pytest.fixture
def summarized(provider, tmp_path):
    """`parser_fix` in the project orchard, with a summary and a proposed fact."""
    provider.script(
        answer(
            learned=[{"text": "The ledger stores no zone.", "refs": ["e8"]}],
            open_items=[{"text": "ORC-12 is still open", "refs": ["e1"]}],
            next_step="Close the ticket.",
        )
    )
    transcript = parser_fix()
    import_files(transcript.write(tmp_path))
    assert summarize(transcript).result == "ok"
    return transcript


@pytest.fixture
def hermes(archive, tmp_path):
    """Imports a Hermes session of two hours ago, and returns its id."""
    database = StateDb(tmp_path / "hermes" / "state.db")
    at = (datetime.now(UTC) - timedelta(hours=2)).timestamp()

    def add(name, source, *messages):
        database.session(name, *(each | {"timestamp": at} for each in messages), source=source, started_at=at)
        import_files(database.path)
        return session_uuid("hermes", name)

    return add
