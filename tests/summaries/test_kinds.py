import json
import subprocess

import pytest

from backbrief.context import open_archive
from backbrief.jobs import broker
from backbrief.jobs.runner import run_jobs
from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.job import JobKind
from backbrief.summaries import custom, planning
from tests.support.archive import answer, column, id_of, rows, run_owed
from tests.support.cli import BACKBRIEF, wait_until
from tests.support.hermes import reply, user

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
CHAT = (
    user("We deployed the shop yesterday. Help me plan the launch party, with no peanuts."),
    reply("A rooftop or the canteen would do."),
    user("The canteen. I will book it. Should we invite suppliers?"),
    reply("That depends on the budget."),
)


def claim(text, ref):
    return [{"text": text, "refs": [ref]}]


def chat_answer(**changes):
    return {
        "summary": "They planned the launch party. It will be in the canteen.",
        "topics": claim("The launch party.", "e1"),
        "decisions": claim("It will be in the canteen.", "e3"),
        "action_items": claim("The user will book the canteen.", "e3"),
        "context": claim("The shop was deployed yesterday.", "e1"),
        "open_questions": claim("Whether to invite suppliers.", "e3"),
        "facts": [],
    } | changes


def due():
    return planning.backlog(open_archive(), None, 50).due


def summarize_due():
    planning.enqueue(open_archive(), due())
    return [verdict.result for verdict in run_owed(JobKind.SUMMARIZE)]


def ask(session_id, text):
    archive = open_archive()
    summary_id = custom.enqueue(archive, session_id, custom.prompt_from(archive, text))
    [verdict] = run_jobs(archive, JobKind.CUSTOM, [str(summary_id)], custom.custom_job)
    return summary_id, verdict


def test_a_chat_gets_a_conversation_summary_that_every_view_shows(provider, hermes, run, configure):
    provider.script(chat_answer())
    session = hermes("party", "telegram", *CHAT)

    assert summarize_due() == ["ok"]

    whole = json.loads(run("summaries", "get", session, "--json")[1])
    assert (whole["summaryType"], len(provider.requests)) == ("conversation", 1)
    assert whole["sections"] == {
        "topics": ["The launch party."],
        "decisions": ["It will be in the canteen."],
        "actionItems": ["The user will book the canteen."],
        "context": ["The shop was deployed yesterday."],
        "openQuestions": ["Whether to invite suppliers."],
    }
    assert "## ACTION ITEMS\n\n- The user will book the canteen. (e3)" in whole["content"]
    assert "conversation  They planned the launch party." in run("sessions")[1]
    assert "### Open questions" in run("card", session)[1]
    assert "The user will book the canteen." in run("digest")[1]
    assert "The user will book the canteen." in run("open")[1]
    assert "They planned" in run("search", "planned", "party")[1].replace("«", "").replace("»", "")
    configure({"summaries": {"promptVersion": "v2"}})
    assert (due(), json.loads(run("why", session, "--json")[1])["state"]) == ([], "summarized")


def test_what_fails_a_check_is_asked_about_once_and_then_dropped(provider, hermes):
    provider.script(
        chat_answer(
            summary=f"They planned **the launch party**. The budget is 4500 euros. The key is {KEY}.",
            topics=claim("The menu.", "e99"),
            decisions=[
                {"text": f"The canteen, {'and so on, ' * 20}part {number}.", "refs": ["e3"]} for number in range(20)
            ],
        )
    )
    hermes("party", "telegram", *CHAT)

    assert summarize_due() == ["ok"]

    [row] = rows("SELECT * FROM agent_summaries")
    correction = provider.requests[1].body["messages"][-1]["content"]
    assert "topics item 1 cites e99" in correction
    assert "summary names 4500" in correction
    assert row.sections["summary"].startswith("They planned the launch party. The key is")
    assert (row.sections["topics"], len(row.sections["open_questions"]), row.outcome) == ([], 1, None)
    assert {each["section"] for each in row.dropped} == {"summary", "topics", "decisions"}
    assert sum(len(each["text"]) for each in row.sections["decisions"]) < 2_400
    assert KEY not in str(row)


def test_a_long_chat_is_read_in_parts_and_merged(provider, hermes, configure):
    configure({"summaries": {"maxInputChars": 3000}})
    provider.script(chat_answer())
    hermes(
        "long", "slack", *CHAT, *(each for n in range(30) for each in (user(f"Guest {n} " * 12), reply("Noted it.")))
    )

    assert summarize_due() == ["ok"]

    merge = next(request.user for request in provider.requests if "<notes>" in request.user)
    assert "open_questions: Whether to invite suppliers." in merge


def test_a_cron_run_is_summarized_however_short(provider, hermes):
    provider.script(answer(request="Check the disk.", done=[], facts=[]))
    for source in ("cron", "cli"):
        hermes(source, source, user("Check the disk"), reply("The disk has room."))

    summarize_due()

    found = rows("SELECT native_id, status FROM agent_summaries JOIN archive_sessions s ON s.id = session_id")
    assert (dict(found), due()) == ({"cron": "ok", "cli": "skipped"}, [])


def test_a_custom_summary_stands_beside_the_sessions_own_under_an_id_of_its_prompt(summarized, provider, run):
    provider.script(
        {"content": "Dates are read as UTC. It was pushed.", "key_points": claim("Edited parser.py.", "e4")}
    )
    session = id_of(summarized)

    summary_id, verdict = ask(session, f"What changed for time zones? {KEY}")

    sections = json.loads(run("summaries", "get", summary_id, "--json")[1])["sections"]
    assert sections.pop("prompt").startswith("What changed for time zones?")
    assert sections == {"content": "Dates are read as UTC.", "keyPoints": ["Edited parser.py."]}
    assert "time zones" in provider.requests[-1].system
    assert KEY not in provider.requests[-1].system + str(rows("SELECT * FROM summary_requests"))
    assert "time zones" not in verdict.note + str(rows("SELECT * FROM jobs"))
    assert json.loads(run("sessions", "--json")[1])[0]["summary"]["kind"] == "coding_session"

    assert ask(session, f" What changed for time zones? {KEY}\n")[1].result == "unchanged"
    rows("DELETE FROM agent_summaries WHERE kind = 'custom'")
    assert ask(session, f"What changed for time zones? {KEY}")[0] == summary_id
    assert ask(session, "What else?")[0] != summary_id
    assert len(json.loads(run("summaries", "list", "orchard", "--json")[1])) == 3

    assert run("forget", session)[0] == 0
    assert column("SELECT prompt FROM summary_requests") == []


@pytest.mark.parametrize(
    ("config", "result"),
    [({"projects": {"orchard": {"localOnly": True}}}, "failed"), ({"summaries": {"dailyCalls": 0}}, "capped")],
)
def test_a_custom_summary_keeps_to_local_only_and_the_caps(summarized, provider, configure, config, result):
    configure({"summaries": {"chain": [provider.entry(local=False)]}})
    configure(config)
    calls = len(provider.requests)

    assert (ask(id_of(summarized), "What changed?")[1].result, len(provider.requests)) == (result, calls)


def test_an_empty_or_endless_prompt_is_refused(archive, run):
    for text in (" ", "x" * 4_001):
        with pytest.raises(BackbriefError, match="The prompt"):
            custom.prompt_from(archive, text)
    assert run("summarize", "--prompt", "Why?")[0] == 1


def test_a_real_worker_answers_a_prompt(summarized, provider, run, tmp_path):
    provider.script({"content": "Dates are read as UTC.", "key_points": []})
    with (tmp_path / "log").open("w") as log:
        worker = subprocess.Popen([*BACKBRIEF, "worker", "summaries"], stdout=log, stderr=log)
    try:
        wait_until(lambda: "summaries" in broker.served_queues(open_archive(), ("summaries",), timeout=1), 120)
        code, out, _ = run("summarize", "--session", summarized.session_id, "--prompt", "What of time zones?")
    finally:
        worker.terminate()
        worker.wait()

    assert (code, "## CONTENT\n\nDates are read as UTC." in out) == (0, True)
    assert "time zones" not in (tmp_path / "log").read_text()
