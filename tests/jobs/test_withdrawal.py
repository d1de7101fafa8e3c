import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from backbrief.context import open_archive
from backbrief.jobs import queries as jobs
from backbrief.jobs.runner import run_jobs
from backbrief.schemas.job import MODEL_KINDS, JobKind
from backbrief.summaries import job, planning
from tests.support.archive import answer, column, id_of, parser_fix, run_owed, summarize
from tests.support.cli import BACKBRIEF, wait_until
from tests.support.provider import Hang

_OWED = "SELECT subject FROM jobs WHERE kind = 'summarize' AND wanted > done"


def test_ctrl_c_withdraws_what_summarize_enqueued_and_has_not_begun(store, provider):
    earlier = store(*(parser_fix(hours_ago=hours) for hours in range(9, 2, -1)))
    planning.enqueue(open_archive(), [id_of(earlier)])
    provider.script(Hang(then=answer()))

    with subprocess.Popen([*BACKBRIEF, "worker", "summaries", "--concurrency", "1"]) as worker:
        try:
            provider.wait_for(1, timeout=120)
            with subprocess.Popen([*BACKBRIEF, "summarize"], stderr=subprocess.PIPE, text=True) as command:
                wait_until(lambda: len(column(_OWED)) == 7, timeout=120)
                command.send_signal(signal.SIGINT)
                said = command.communicate()[1]
            provider.release()
            wait_until(lambda: not column(_OWED))
        finally:
            worker.terminate()

    assert (command.returncode, "Withdrew 6 jobs that had not begun." in said) == (130, True)
    assert "1 job was waiting before this command" in said
    assert (run_owed(JobKind.SUMMARIZE), len(provider.requests)) == ([], 1)


def test_cancel_stops_a_job_that_waits_for_a_slot_and_keeps_the_answer_of_one_that_has_called(
    store, provider, configure, run
):
    configure({"summaries": {"chain": [provider.entry(maxConcurrent=1)]}})
    transcripts = [parser_fix(hours_ago=hours) for hours in (2, 3, 4)]
    store(*transcripts)
    ids = [id_of(each) for each in transcripts]
    planning.enqueue(open_archive(), ids)
    provider.script(Hang(then=answer()))

    with ThreadPoolExecutor() as pool:
        for each in ids[:2]:
            pool.submit(run_jobs, open_archive(), JobKind.SUMMARIZE, [str(each)], job.summarize_job)
            provider.wait_for(1)
        wait_until(lambda: len(column(f"{_OWED} AND lease_until IS NOT NULL")) == 2)
        printed = run("cancel", "--json")[1]
        provider.release()

    assert (json.loads(printed), len(provider.requests)) == ({"withdrawn": 1, "running": 2}, 1)
    assert (column("SELECT session_id FROM agent_summaries"), column(_OWED)) == (ids[:1], [])
    assert json.loads(run("retry", "--json")[1]) == {"retried": 0}
    assert [summarize(each).result for each in transcripts[1:]] == ["ok", "ok"]


def test_cancel_reaches_a_remote_archive_and_leaves_work_that_calls_no_model(api, run):
    with api.archive.engine.begin() as connection:
        for kind in JobKind:
            jobs.enqueue(connection, kind, ["one"])

    assert run("cancel", BACKBRIEF_URL=api.url, BACKBRIEF_TOKEN=api.token("read"))[0] == 1
    printed = run("cancel", BACKBRIEF_URL=api.url, BACKBRIEF_TOKEN=api.token("admin"))[1]

    assert printed == f"Withdrew {len(MODEL_KINDS)} jobs that had not begun.\n"
    assert {"card", "ingest", "facts"} <= set(column("SELECT kind FROM jobs WHERE wanted > done"))
