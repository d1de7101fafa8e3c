import pytest

from backbrief.schemas.event import session_uuid
from tests.support.archive import import_files, rows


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
