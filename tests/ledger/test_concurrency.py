"""Readings, forks and summaries come out the same in any order, and at the same time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import permutations

import pytest
from sqlalchemy import text

from backbrief.cards import build
from backbrief.context import open_archive
from backbrief.ingest.scan import Ingester
from backbrief.jobs import queries as jobs
from backbrief.jobs.results import JobResult
from backbrief.jobs.runner import run_batch, run_jobs
from backbrief.ledger.filters import Filters
from backbrief.schemas.job import JobKind
from backbrief.sessions.listing import list_sessions
from backbrief.store.locks import lock
from backbrief.summaries import job, planning
from tests.support.archive import answer, column, id_of, import_files, parser_fix, rows, summarize
from tests.support.claude_code import Transcript
from tests.support.cli import wait_until
from tests.support.codex import Rollout
from tests.support.provider import FakeProvider, Hang

pytestmark = pytest.mark.usefixtures("archive")


def listed():
    found = list_sessions(open_archive(), Filters(subagents=True), None)
    return {each.native_id: (each.started_at, each.ended_at, each.metrics.model_dump()) for each in found}


def start_afresh():
    rows("TRUNCATE archive_sessions, sources, jobs CASCADE")


def someone_waits():
    return column("SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()")


def test_a_fork_and_a_parent_that_goes_on_give_the_same_figures_in_any_order(tmp_path):
    parent = parser_fix(hours_ago=5)
    fork = parent.fork().wait(minutes=10).prompt("Try another way").edit("other.py").reply("Done.")
    early = parent.write(tmp_path / "early")
    late = parent.wait(hours=1).prompt("Now the docs").edit("docs.md").reply("Done.").write(tmp_path / "late")
    outcomes = []
    for order in permutations([early, late, fork.write(tmp_path)]):
        start_afresh()
        for path in order:
            import_files(path)
        outcomes.append(listed())

    assert all(outcome == outcomes[0] for outcome in outcomes)
    assert [outcomes[0][each.session_id][2]["tool_calls"] for each in (parent, fork)] == [4, 1]


def test_a_fork_keeps_its_own_start_when_a_grown_copy_of_it_is_read_whole(tmp_path):
    parent = parser_fix(hours_ago=5)
    fork = parent.fork().wait(minutes=10).prompt("Try another way").reply("Done.")
    import_files(parent.write(tmp_path), fork.write(tmp_path))
    started = listed()[fork.session_id][0]

    import_files(fork.prompt("And another").reply("Done.").write(tmp_path / "copy"))

    assert listed()[fork.session_id][0] == started


def test_the_two_files_of_a_codex_thread_give_one_session_in_either_order(tmp_path):
    first = Rollout().prompt("Go on").shell("ls").reply("One.")
    base = {"history_base": {"thread_id": first.session_id}}
    later = Rollout(start=first.now + timedelta(hours=1), session_id=first.session_id, header=base)
    paths = [first.write(tmp_path), later.prompt("Go on").reply("Two.").write(tmp_path, rollout_id="r2")]
    outcomes = []
    for order in permutations(paths):
        start_afresh()
        import_files(*order)
        outcomes.append((listed(), column("SELECT text FROM archive_messages WHERE kind = 'reply' ORDER BY position")))

    assert outcomes[0] == outcomes[1]
    assert (outcomes[0][0][first.session_id][2]["prompts"], outcomes[0][1]) == (2, ["One.", "Two."])


def test_a_slow_reading_of_a_file_cannot_retire_what_a_later_one_has_added(tmp_path):
    transcript = parser_fix()
    path = transcript.write(tmp_path)
    slow, has_read, go_on = Ingester(open_archive()), threading.Event(), threading.Event()
    store = slow._writer.store_all
    slow._writer.store_all = lambda *arguments: (has_read.set(), go_on.wait(30), store(*arguments))[-1]

    with ThreadPoolExecutor(2) as threads:
        earlier = threads.submit(slow.ingest, path)
        has_read.wait(30)
        later = threads.submit(Ingester(open_archive()).ingest, transcript.prompt("More").write(tmp_path))
        wait_until(lambda: later.done() or someone_waits())
        go_on.set()
        earlier.result(), later.result()

    assert column("SELECT standing FROM archive_messages WHERE text = 'More'") == ["live"]


def test_a_claim_that_loses_a_deadlock_is_made_again(archive):
    with archive.engine.begin() as connection:
        jobs.enqueue(connection, JobKind.CARD, ["a", "b"])

    with ThreadPoolExecutor(1) as threads:
        with archive.engine.begin() as connection:
            connection.execute(text("SET LOCAL deadlock_timeout = '30s'"))
            jobs.enqueue(connection, JobKind.CARD, ["b"])
            claiming = threads.submit(run_jobs, archive, JobKind.CARD, ["a", "b"], lambda *_: JobResult(result="ok"))
            wait_until(someone_waits)
            jobs.enqueue(connection, JobKind.CARD, ["a"])

        assert len(claiming.result()) == 2


def test_a_card_that_loses_a_deadlock_over_shared_history_is_still_built(archive, tmp_path):
    parent = parser_fix()
    fork = parent.fork().prompt("Try another way")
    for each in (parent, fork):
        Ingester(archive).ingest(each.write(tmp_path))

    with ThreadPoolExecutor(1) as threads:
        with archive.engine.begin() as connection:
            connection.execute(text("SET LOCAL deadlock_timeout = '30s'"))
            connection.execute(text("UPDATE archive_sessions SET title = 'held'"))
            building = threads.submit(run_batch, archive, JobKind.CARD, [str(id_of(fork))], build.build_jobs)
            wait_until(someone_waits)
            lock(connection, "copies")

        assert [ended.result for ended in building.result()] == ["built"]


def test_a_parents_card_follows_when_history_is_taken_from_its_subagent(tmp_path):
    parent = Transcript().prompt("Look around")
    child = parent.subagent("Mend it").edit("a.py")
    original = child.fork()
    original.agent_id = None
    original.records = [{**record, "isSidechain": False, "agentId": None} for record in original.records]
    import_files(parent.write(tmp_path), child.write(tmp_path))
    import_files(original.write(tmp_path))
    query = "SELECT card, touched FROM session_cards WHERE session_id = :id"
    followed = rows(query, id=id_of(parent))

    rows("DELETE FROM session_cards")
    build.enqueue_stale_cards(open_archive())
    import_files()

    assert followed == rows(query, id=id_of(parent))


def test_a_copy_loses_its_summary_once_all_its_work_turns_out_to_be_anothers(tmp_path, configure):
    parent = parser_fix()
    copy = parent.fork()
    with FakeProvider(answer()) as server:
        configure({"summaries": {"chain": [server.entry()]}})
        import_files(copy.write(tmp_path))
        assert summarize(copy).result == "ok"

        import_files(parent.write(tmp_path))
        summarize(copy)

    assert rows("SELECT status, request FROM agent_summaries") == [("skipped", None)]
    assert planning.backlog(open_archive(), None, 10).due == [id_of(parent)]


def test_an_urgent_summary_gets_a_busy_providers_next_slot(tmp_path, configure):
    *backlog, urgent = [parser_fix().prompt(f"Part {number}").reply("Done.") for number in range(5)]
    import_files(*(each.write(tmp_path) for each in (*backlog, urgent)))

    def start(transcript):
        planning.enqueue(open_archive(), [id_of(transcript)], urgent=transcript is urgent)
        return run_jobs(open_archive(), JobKind.SUMMARIZE, [str(id_of(transcript))], job.summarize_job)

    with ThreadPoolExecutor(5) as threads, FakeProvider(Hang(answer()), answer()) as server:
        configure({"summaries": {"chain": [server.entry("ollama")]}, "fleet": {"sweepSeconds": 30}})
        running = [threads.submit(start, each) for each in backlog]
        server.wait_for(1)
        running.append(threads.submit(start, urgent))
        wait_until(lambda: len(rows("SELECT 1 FROM jobs WHERE lease_until > now()")) == len(running))
        server.release()
        assert [each.result()[0].result for each in running] == ["ok"] * len(running)

    assert "Part 4" in server.requests[1].user
