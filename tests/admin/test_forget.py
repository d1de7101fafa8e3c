import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

from backbrief.admin.forget import forget
from backbrief.cards import build
from backbrief.ingest.scan import Ingester
from backbrief.jobs import queries as jobs
from backbrief.jobs.runner import run_batch
from backbrief.ledger.filters import Filters
from backbrief.schemas.job import JobKind
from backbrief.schemas.summary import CODING_SESSION, summary_uuid
from backbrief.search.find import search
from backbrief.sessions.listing import summarized_card
from backbrief.store.tables import metadata
from backbrief.summaries import queries as summaries
from tests.support.claude_code import Transcript
from tests.support.cli import BACKBRIEF, backbrief, wait_until

SHARED, PRIVATE = "shared output\n" * 500, "private output\n" * 500


def test_nothing_of_a_session_is_left_but_what_a_person_decided(archive, take_in, sql):
    doomed = Transcript().prompt("Secret plan").shell("cat a", SHARED).shell("cat b", PRIVATE)
    child = doomed.subagent("Look around").shell("ls")
    session, subagent, other = take_in(doomed, child, Transcript().prompt("Other").shell("cat a", SHARED))
    summary = summary_uuid(UUID(session), CODING_SESSION, "v1")
    with archive.engine.begin() as connection:
        summaries.save(
            connection, UUID(session), "v1", {"status": "ok", "revision": 1, "prompt_hash": "", "request": "x"}
        )
        jobs.enqueue(connection, JobKind.FACTS, [summary])
    sql("INSERT INTO summary_segments (session_id, input_hash, answer) VALUES (:id, '', '{}')", id=session)
    sql(
        """INSERT INTO agent_summary_facts (id, session_id, subject, claim, kind, status)
           SELECT gen_random_uuid(), :id, 'plan', 'It was ' || status, 'fact', status
           FROM unnest(ARRAY['proposed', 'promoted', 'rejected']) AS status""",
        id=session,
    )
    sql(
        """INSERT INTO memory_facts (id, session_id, subject, claim, kind, author, confidence)
           SELECT id, session_id, subject, claim, kind, author, 'inferred'
           FROM agent_summary_facts WHERE status = 'promoted'"""
    )

    result = backbrief("forget", session[:8])

    assert result.returncode == 0, result.stderr
    assert "plan: It was promoted" in result.stdout
    mentions = "SELECT count(*) FROM {} AS t WHERE CAST(t AS text) ~ :ids"
    left = {name for name in metadata.tables if sql(mentions.format(name), ids=f"{session}|{subagent}|{summary}")[0]}
    assert left == {"forgotten_sessions", "agent_summary_facts", "memory_facts"}
    facts = sql("SELECT status, source_lost_at IS NOT NULL FROM agent_summary_facts ORDER BY 1")
    assert facts == [("promoted", True), ("rejected", True)]
    assert sql("SELECT content FROM artifacts") == [SHARED]
    assert sql("SELECT id::text FROM archive_sessions") == [other]


def test_it_stays_forgotten_with_subagents_that_come_later(archive, take_in, sql):
    session = Transcript().prompt("Go")
    forget(archive, take_in(session)[0])
    late = session.subagent("Late work").shell("cat b", PRIVATE)
    take_in(late, session)
    assert sql("SELECT count(*) FROM archive_sessions UNION ALL SELECT count(*) FROM artifacts") == [0, 0]
    assert sql("SELECT count(*) FROM forgotten_sessions") == [2]


def test_one_fork_takes_the_history_over(archive, take_in, sql):
    original = Transcript().prompt("Prune the pears").shell("make")
    first = original.wait(minutes=1).fork().prompt("One way")
    second = original.wait(minutes=1).fork().prompt("Another way")
    session, heir, other = take_in(original, first, second)
    assert summarized_card(archive, heir).metrics.tool_calls == 0

    printed = backbrief("forget", session).stdout

    assert f"A fork still holds history that it shared: `backbrief forget {heir}`" in printed
    assert other in printed
    counts = (
        "SELECT session_id::text, (metrics->'tool_calls')::int, (metrics->'tokens'->'output')::int FROM session_cards"
    )
    assert set(sql(counts)) == {(heir, 1, 20), (other, 0, 0)}
    assert [str(found.id) for found in search(archive, "pears", Filters(), 10)] == [heir]


def test_a_forgotten_subagent_leaves_its_parents_card(archive, take_in, sql):
    parent = Transcript().prompt("Go")
    child = parent.subagent("Edit").edit("hidden.py")
    _, subagent = take_in(parent, child)
    naming_the_file = "SELECT card::text LIKE '%hidden.py%' FROM session_cards"
    assert sql(naming_the_file) == [True, True]
    forget(archive, subagent)
    assert sql(naming_the_file) == [False]


def test_a_job_in_flight_writes_nothing(archive, take_in, sql):
    [session] = take_in(Transcript().prompt("Go").shell("make"))
    with archive.engine.begin() as connection:
        jobs.enqueue(connection, JobKind.CARD, [session])

    def overtaken(archive, leases):
        built = build.build_jobs(archive, leases)
        forget(archive, session)
        return built

    assert [ended.result for ended in run_batch(archive, JobKind.CARD, [session], overtaken)] == ["superseded"]
    assert sql("SELECT count(*) FROM jobs UNION ALL SELECT count(*) FROM session_cards") == [0, 0]


def test_an_artifact_that_an_import_is_about_to_share_is_kept(archive, take_in, sql, tmp_path):
    [session] = take_in(Transcript().prompt("First").shell("cat a", SHARED))
    path = Transcript().prompt("Second").shell("cat a", SHARED).write(tmp_path)
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as pool, archive.engine.connect() as obstacle:
        # Stops the import between its events and its commit.
        obstacle.exec_driver_sql("LOCK TABLE usage_calls IN SHARE MODE")
        importing = pool.submit(Ingester(archive).ingest, path)
        wait_until(lambda: sql(waiting) == [1])
        forgetting = pool.submit(forget, archive, session)
        wait_until(lambda: sql(waiting) == [2])
        assert sql(f"{waiting} AND wait_event = 'advisory'") == [1]
    assert importing.result().error is None
    assert forgetting.result()["artifacts"] == 0
    assert sql("SELECT content FROM artifacts JOIN archive_messages ON artifact = sha256") == [SHARED]


def test_on_a_terminal_it_asks_unless_told_yes(take_in, sql):
    [session] = take_in(Transcript().prompt("Go"))
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    for flags, code, left in (((), 1, [1]), (("--yes",), 0, [0])):
        command = [*BACKBRIEF, "forget", session, *flags]
        assert subprocess.run(command, stdin=theirs, capture_output=True, timeout=60, check=False).returncode == code
        assert sql("SELECT count(*) FROM archive_sessions") == left
    os.close(ours)
    os.close(theirs)
