import pytest

from backbrief.schemas.errors import ConfigError
from backbrief.schemas.event import Action, FileEdit, Notice, Standing, Status
from tests.support.entries import Transcript


def test_only_the_sessions_own_calls_and_failures_count():
    session = Transcript().prompt("Old", inherited=True).prompt("New").shell("a", exit_code=1)
    session.shell("b", exit_code=1, derived=True).shell("c", standing=Standing.REPLACED)
    card = session.shell("d", standing=Standing.REWOUND).call("Skill", skill="tidy").card()
    assert (card.metrics.prompts, card.metrics.tool_calls, card.metrics.failed_tool_results) == (1, 3, 1)
    assert (card.touched.tools, card.touched.skills) == ({"Bash": 2, "Skill": 1}, ["tidy"])


def test_a_file_counts_as_edited_once_its_result_shows_it():
    session = Transcript().edit("b.py").edit("failed.py", status=Status.FAILED).shell("echo x > shell.py")
    session.call("patch", edits=(FileEdit("as-typed.py"),)).result(edits=(FileEdit("a.py"),))
    session.call("Edit", action=Action.EDIT, edits=(FileEdit("unanswered.py"),))
    assert session.card().touched.files_edited == ["a.py", "b.py"]


def test_a_step_is_a_request_or_a_model_turn():
    by_runs = Transcript().notice(Notice.TASK, "Mend it").reply("Looking.").shell("ls").reply("Done.")
    by_ids = Transcript().prompt("Mend it").shell("a", response_id="1").shell("b", response_id="1")
    assert (by_runs.card().metrics.steps, by_ids.card().metrics.steps) == (3, 2)


def test_active_time_leaves_out_idle_gaps_but_not_a_slow_call():
    session = Transcript().prompt("Go").call("Bash").wait(minutes=20).result().wait(days=1).prompt("More").reply("No")
    metrics = session.card().metrics
    assert (metrics.duration_s, metrics.active_s) == (86_400 + 1_240, 1_230)


def test_what_the_transcript_does_not_record_is_unknown():
    metrics = Transcript(None).prompt("Go").reply("Done.").card().metrics
    assert (metrics.duration_s, metrics.active_s, metrics.tokens, metrics.cost_usd) == (None, None, None, None)


@pytest.mark.parametrize(
    ("text", "tickets"),
    [
        ("Card t_4be210 is SHOP-12, see #345 and (#346).", ["t_4be210", "SHOP-12", "#345", "#346"]),
        ("Fixes #7, as does acme/shop#8", ["#7", "#8"]),
        ("UTF-8, SHA-256, GPT-4, ISO-8601, CVE-2024-1234, [A-Z0-9], t_start, size_t_1234", []),
        ("color: #333; then #123456 and #12ab34, or &#169; at a.test/page#12", []),
        ("Do #1 and #2, then step #12 of [Image #31]", []),
        ("It logs:\n```\nSHOP-99 failed\n```\nSHOP-1", ["SHOP-1"]),
    ],
)
def test_tickets_are_told_from_their_lookalikes(text, tickets):
    assert Transcript().prompt(text).card().touched.tickets == tickets


def test_tickets_come_from_commits_and_the_branch_but_not_from_what_was_read():
    session = Transcript().read("CHANGES", "SHOP-1").shell("git commit -m 'SHOP-2: mend'", "SHOP-3")
    assert session.card(branch="feature/SHOP-4-cart").touched.tickets == ["SHOP-2", "SHOP-4"]


def test_the_users_patterns_replace_the_built_in_ones():
    session = Transcript().prompt("SHOP-1, bug 77 and cu-9")
    assert session.card(ticket_patterns=[r"bug (\d+)", r"cu-\d+"]).touched.tickets == ["77", "cu-9"]
    with pytest.raises(ConfigError, match="ticket pattern"):
        session.card(ticket_patterns=["(?<=a)b"])
