from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from backbrief.core.card.build import build_card
from backbrief.core.titles import TITLE_CHARS, title_of
from backbrief.schemas.card import About, SessionUsage
from tests.support.archive import import_files
from tests.support.claude_code import Transcript
from tests.support.reading import read_sessions

PLAN = "Implement the following plan:\n\n# Plan: Drain the east field\n\n## Context\n\nIt floods."


@pytest.fixture
def title(tmp_path):
    def title(transcript, **about):
        about = About(id=uuid4(), harness="claude-code", native_id="s1", **about)
        entries = read_sessions(transcript.write(tmp_path))[0].entries
        return title_of(build_card(entries, about=about, usage=SessionUsage()))

    return title


def committed(transcript, subject):
    return transcript.shell(f'git commit -m "{subject}"', f"[fix 1a2b3c4] {subject}\n 1 file changed")


def test_the_harnesss_title_comes_first_then_a_plans_heading(title):
    transcript = committed(Transcript().prompt(PLAN), "Dig a ditch by the gate")
    assert title(transcript, title="Field drainage") == "Field drainage"
    assert title(transcript) == "Drain the east field"


@pytest.mark.parametrize(
    "own", ["New session - 2026-03-02T09:00:00.000Z", "hi", "/review", "Implement the following plan"]
)
def test_a_title_that_says_nothing_is_passed_over(title, own):
    assert title(Transcript().prompt(PLAN), title=own) == "Drain the east field"


def test_a_plan_with_no_heading_of_its_own_is_named_by_its_first_words(title):
    plan = "Implement the following plan:\n\n# Plan\n\n## Context\n\nThe east field floods each spring. Dig."
    assert title(Transcript().prompt(plan)) == "The east field floods each spring"


def test_a_pull_request_outranks_a_commit_and_a_commit_the_request(title):
    transcript = Transcript().prompt("have a look at the ticket")
    for subject in ("wip", "Address PR review feedback", "Seal the pump housing"):
        committed(transcript, subject)
    assert title(transcript) == "Seal the pump housing"
    transcript.shell('gh pr create --title "Stop the pump leaking"', "https://github.com/acme/farm/pull/7")
    assert title(transcript) == "Stop the pump leaking"


def test_a_commit_that_failed_names_nothing(title):
    transcript = Transcript().prompt("Seal the pump").shell('git commit -m "Paint the old gate"', "fatal", exit_code=1)
    assert title(transcript) == "Seal the pump"


@pytest.mark.parametrize(
    ("request_text", "expected"),
    [
        ("Ok, can you move the valve timer to config? It is hard-coded.", "move the valve timer to config"),
        ("Help! The pump stops at night. Why?", "Help! The pump stops at night"),
        ("[Image #1] take a look at this:\n\nvalve.py fails to load", "take a look at this: valve.py fails to load"),
        ("close https://github.com/acme/farm/issues/12 if it is done", "close issue #12 if it is done"),
        ("**Task:** Drain the **east** field by Friday\n\n**Why:** rain", "Drain the east field by Friday"),
        ("You are a careful plumber.\n\nFind why the pump stops at night", "Find why the pump stops at night"),
        ("Can you take a look at this? The pump stops. Why?", "take a look at this? The pump stops"),
        ("修复水泵的定时器。然后运行测试。", "修复水泵的定时器"),
    ],
)
def test_a_request_gives_its_first_clause(title, request_text, expected):
    assert title(Transcript().prompt(request_text)) == expected


def test_a_long_clause_is_cut_between_words(title):
    cut = title(Transcript().prompt("irrigate " * 40))
    assert len(cut) <= TITLE_CHARS
    assert cut.endswith("irrigate…")


def test_a_request_that_names_no_subject_gets_its_branch_or_gives_way(title):
    review = Transcript().slash("/review").reply("It reads well.")
    assert title(review, branch="fix-valves") == "/review · fix-valves"
    assert title(Transcript().prompt("review this branch"), branch="fix-valves") == "review this branch · fix-valves"
    assert title(review.prompt("Rename the valve class"), branch="main") == "Rename the valve class"


def test_a_session_with_no_request_is_named_by_its_files_its_reply_or_its_id(title):
    reply = "## Result\nThe **Pump** class has no leak. It is sound."
    assert title(Transcript().edit("src/pump.py").edit("gate.py").reply(reply)) == "Changes to gate.py, pump.py"
    assert title(Transcript().shell("ls").reply(reply)) == "The Pump class has no leak"
    assert title(Transcript().shell("ls")) == "Session s1"


def test_lists_search_and_the_stand_up_name_a_session_by_its_title(archive, tmp_path, run):
    transcript = Transcript(start=datetime.now(UTC) - timedelta(hours=2)).prompt(PLAN)
    import_files(transcript.edit("ditch.py").edit("gate.py").shell("pytest", "1 failed", 1).write(tmp_path))
    for command in (["sessions"], ["search", "ditch"], ["digest"]):
        _, shown, _ = run(*command)
        assert "Drain the east field" in shown
        assert "Implement the following" not in shown
