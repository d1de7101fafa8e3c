import re
import subprocess

import pytest

from backbrief import Client
from backbrief.admin import forget, health
from backbrief.admin.retry import retry_now
from backbrief.context import open_archive
from backbrief.conversations import rolling
from backbrief.jobs.runner import run_jobs
from backbrief.live import transcripts
from backbrief.schemas.errors import ConflictError
from backbrief.schemas.job import JobKind
from backbrief.summaries import planning, views, why
from tests.conversations.talk import answer, assistant, faithful, turn, user, work
from tests.support.archive import column, rows, run_owed
from tests.support.cli import BACKBRIEF, wait_until
from tests.support.provider import Fail, FakeProvider


def test_each_update_reads_the_last_summary_and_only_what_is_new(client, model):
    client.append("chat", turn("tulips"), agent="botanist")
    assert (client.get_session_summary("chat"), model.requests) == (None, [])
    work()
    client.append("chat", turn("roses"))
    work()

    first, second = (request.user for request in model.requests)
    assert "[e2] AGENT: botanist: There is much to say on tulips." in first
    assert "summary: They planned a trip." in second
    assert "much to say on tulips" not in second
    summary = client.get_session_summary("chat")
    assert (summary.summary, summary.runs_covered) == ("They planned a trip.", 2)
    assert summary.topics == ["Tell me about tulips.", "Tell me about roses."]


def test_a_carried_number_passes_the_checks_and_an_invented_one_is_dropped(client, model):
    true, false = ({"text": f"The budget is {amount} euros.", "refs": ["e1"]} for amount in (4800, 9100))
    model.script(answer(topics=[true]), answer(topics=[true, false]))
    for run in ([user("The budget is 4800 euros.")], turn("roses")):
        client.append("chat", run)
        work()
    assert client.get_session_summary("chat").topics == [true["text"]]
    assert [request.is_correction for request in model.requests] == [False, False, True]


def test_input_over_the_budget_is_read_in_steps_with_no_word_skipped(client, model, configure):
    configure({"summaries": {"maxInputChars": 6000}})
    words = [f"w{n}x" for n in range(4000)]
    sent = [user(" ".join(words[:3500])), *(assistant(" ".join(words[n : n + 50])) for n in range(3500, 4000, 50))]
    client.append("chat", sent)

    work(steps=2)
    assert client.get_context("chat").messages[1:] == sent
    work()

    new = "".join(request.user.partition("<session>")[2] for request in model.requests)
    assert re.findall(r"w\d+x", new) == words
    assert max(len(request.user) for request in model.requests) <= 6000
    assert len(client.get_context("chat").messages) == 1


def test_small_talk_costs_no_call_and_is_read_with_the_next_run_that_matters(client, model):
    small_talk = [user("Thanks!"), assistant("You're welcome.")]
    client.append("chat", [{"role": "system", "content": "Be brief."}, user("Hi"), assistant(" ")])
    client.append("chat", small_talk, agent="greeter")
    assert (client.summarize("chat").enqueued, work(), model.requests) == (0, [], [])

    client.append("chat", turn("tulips"))
    assert work() == ["ok"]
    assert "USER: Thanks!" in model.requests[0].user


def test_a_run_that_arrives_during_a_call_is_not_covered_by_its_answer(client, model):
    model.script(lambda request: client.append("chat", turn("roses")) and faithful(request), faithful)
    client.append("chat", turn("tulips"))

    work(steps=1)

    assert client.get_context("chat").messages[1:] == turn("roses")
    assert (work(), client.get_session_summary("chat").runs_covered) == (["ok"], 2)


def test_a_late_answer_never_replaces_a_newer_summary(client, model):
    subject = str(client.append("chat", turn("tulips")).archive_id)

    def overtaken(archive, lease):
        verdict = rolling.roll_job(archive, lease)
        rows("UPDATE jobs SET lease_until = now() - interval '1 minute', due_at = now()")  # its reprieve is over too
        client.append("chat", turn("roses"))
        work()
        return verdict

    [late] = run_jobs(open_archive(), JobKind.ROLL, [subject], overtaken)
    rows("UPDATE jobs SET wanted = wanted + 1")

    assert (late.result, work(), len(model.requests)) == ("superseded", ["unchanged"], 2)
    assert client.get_session_summary("chat").runs_covered == 2


@pytest.mark.parametrize("fault", [Fail(400), answer(summary="")])
def test_a_failed_chain_is_tried_later_and_meanwhile_costs_no_message(client, model, fault):
    model.script(faithful, fault)
    results = []
    for subject in ("tulips", "roses", "ferns"):
        archive_id = client.append("chat", turn(subject)).archive_id
        results += work()

    assert results == ["ok", "failed"]
    assert client.get_context("chat").messages[1:] == turn("roses") + turn("ferns")
    assert why.explain_summary(open_archive(), str(archive_id))["state"] == "failed"
    model.script(faithful)
    rows("UPDATE jobs SET due_at = due_at - interval '1 minute'")
    rows("DELETE FROM provider_health")
    assert (work(), client.get_session_summary("chat").runs_covered) == (["ok"], 3)


def test_a_daily_cap_holds_the_work_back(client, model, configure):
    configure({"summaries": {"chain": [model.entry(local=False)], "dailyCalls": 1}})
    for subject in ("tulips", "roses"):
        client.append("chat", turn(subject))
        results = work()
    assert (results, len(model.requests)) == (["capped"], 1)

    configure({"summaries": {"dailyCalls": 2}})
    retry_now(open_archive())
    assert work() == ["ok"]


def test_a_conversation_keeps_its_chain_and_prompt_and_never_falls_back(client, model, configure):
    with FakeProvider(faithful) as cheap:
        configure({"summaries": {"chains": {"cheap": [cheap.entry(model="small")]}}})
        client.append("chat", turn("tulips"), summary_chain="cheap", summary_prompt="Stress the flowers.")
        archive_id = client.append("chat", turn("roses")).archive_id
        planning.enqueue(open_archive(), [archive_id], force=True)
        run_owed(JobKind.SUMMARIZE)
        work()
    assert [request.system.partition("\n")[0] for request in cheap.requests] == ["Stress the flowers."]
    assert client.get_session_summary("chat").model == "small"

    configure({"summaries": {"chains": None}})
    configure({"summaries": {"chains": {}}})
    client.append("chat", turn("ferns"), summary_chain="cheap")
    assert (work(), model.requests) == (["failed"], [])
    assert "cheap, is no longer in summaries.chains" in str(health.status(open_archive())["problems"])


def test_a_change_to_the_custom_format_goes_on_from_the_last_summary(client, model):
    model.script(faithful, {"content": "Tulips, then roses.", "key_points": [{"text": "Roses.", "refs": ["e3"]}]})
    client.append("chat", turn("tulips"))
    work()
    appended = client.append("chat", turn("roses"), summary_format="custom", summary_prompt="List the flowers.")
    work()

    summary = client.get_session_summary("chat")
    assert (summary.summary, summary.key_points, summary.topics) == ("Tulips, then roses.", ["Roses."], [])
    assert "They planned a trip." in model.requests[1].user
    assert column("SELECT kind FROM agent_summaries") == ["custom"]
    assert views.one(open_archive(), summary=str(appended.archive_id)).sections.prompt == "List the flowers."


def test_summaries_are_off_until_asked_for_and_can_be_made_out_of_band(api, model):
    with Client(api.url, api.token("app")) as client:
        for name in ("a", "b", "c"):
            client.append(name, turn("tulips"))
        assert work() == []
        assert (client.summarize("a").enqueued, work()) == (1, ["ok"])
        assert (client.summarize_all().enqueued, work()) == (2, ["ok", "ok"])

        assert client.get_context("b").messages == turn("tulips")
        [told] = client.get_context("b", add_session_summary_to_context=True).messages
        assert "They planned a trip." in told["content"]


def test_updates_can_be_made_only_every_few_runs(client):
    covered = []
    for n in range(5):
        client.append("chat", turn(n), summary_every_runs=2)
        work()
        covered.append(client.get_context("chat").runs_covered)
    assert covered == [0, 2, 2, 4, 4]


def test_a_conversation_is_a_session_that_beat_and_live_leave_alone(api, client, configure):
    configure({"summaries": {"quietMinutes": 0, "minSteps": 0}})
    archive, archive_id = open_archive(), client.append("trip/1", turn("tulips")).archive_id
    assert planning.backlog(archive, None, 10).due == []
    assert transcripts.tend_live(archive) == (0, 0)
    work()
    assert views.one(archive, summary="trip/1").sections.topics == ["Tell me about tulips."]
    run_owed(JobKind.CARD)
    assert str(archive_id) in api.request("GET", "/api/search?query=tulips", "read").text
    [listed] = api.request("GET", "/api/sessions", "read").json()
    assert (listed["harness"], listed["native_id"], listed["summary"]["current"]) == ("app", "trip/1", True)

    client.append("trip/1", turn("roses"))
    forget.forget(archive, "trip/1")

    assert column("SELECT count(*) FROM conversation_runs UNION SELECT count(*) FROM jobs") == [0]
    assert (client.get_context("trip/1").messages, client.get_session_summary("trip/1")) == ([], None)
    with pytest.raises(ConflictError, match="forgotten"):
        client.append("trip/1", turn("ferns"))


def test_a_real_worker_on_the_live_queue_keeps_up(client, model):
    with subprocess.Popen([*BACKBRIEF, "worker", "live", "--concurrency", "2"]) as worker:
        try:
            for n in range(5):
                client.append("chat", turn(n))
            wait_until(lambda: client.get_context("chat").runs_covered == 5, timeout=60)
        finally:
            worker.terminate()
    assert 1 <= len(model.requests) <= 5
