from datetime import UTC, datetime, timedelta

from backbrief.context import open_archive
from backbrief.store.migrate import migrate
from backbrief.summaries import planning
from tests.support.archive import column, id_of, parser_fix, rows

AGE = "SELECT round(extract(epoch FROM now() - active_at) / 3600) FROM archive_sessions"


def test_a_record_stamped_a_year_ahead_does_not_keep_its_session_active(archive, store):
    transcript = parser_fix(hours_ago=30)
    transcript.records[3]["timestamp"] = (datetime.now(UTC) + timedelta(days=365)).isoformat()

    store(transcript)

    assert column(AGE) == [30]
    assert planning.backlog(archive, None, 10).due == [id_of(transcript)]
    assert column("SELECT seq FROM archive_messages WHERE at IS NULL") == [4]


def test_the_upgrade_mends_a_session_that_was_stored_with_one(servers, monkeypatch):
    with servers.database() as name:
        monkeypatch.setenv("DATABASE_URL", servers.database_url(name))
        engine = open_archive().engine
        migrate(engine, "0012")
        rows("""INSERT INTO archive_sessions (id, harness, native_id, host, reader_version, ended_at)
                VALUES (gen_random_uuid(), 'codex', 'a', 'here', 1, now() + interval '1 year')""")
        rows("""INSERT INTO archive_messages
                    (session_id, seq, key, ordinal, standing, source_id, inherited, kind, text, detail, at)
                SELECT id, seq, seq, seq, 'live', id, false, 'prompt', '', '{}', at FROM archive_sessions,
                LATERAL (VALUES (1, now() - interval '30 hours'), (2, ended_at)) AS times (seq, at)""")

        migrate(engine)

        ages = column(AGE)
        engine.dispose()
    assert ages == [30]
