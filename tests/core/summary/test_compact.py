import re

import pytest

from backbrief.core.card.evidence import gather
from backbrief.core.claims.audit import audit
from backbrief.core.summary.compact import compact
from backbrief.schemas.event import Action, FileEdit
from backbrief.schemas.summary import Answer
from tests.support import entries
from tests.support.archive import answer
from tests.support.claude_code import Transcript
from tests.support.reading import read_sessions


@pytest.fixture
def brief(tmp_path):
    def model_input(transcript, max_chars, max_segments=6):
        [session] = read_sessions(transcript.write(tmp_path))
        evidence = gather(session.entries)
        return compact(
            session.entries, evidence, audit(evidence), max_chars=max_chars, max_segments=max_segments, redact=str
        )

    return model_input


def many_turns(count):
    transcript = Transcript()
    for number in range(count):
        transcript.prompt(f"Request {number}: " + "mend the fence " * 40).shell("pytest", "3 failed\n" * 99, 1)
        transcript.reply("The fence still leans. " * 40)
    return transcript


def test_routine_reads_go_first_and_the_evidence_leads(brief):
    transcript = Transcript().prompt("Fix the gate").shell("ls missing", "no such folder", exit_code=2)
    transcript.shell("git commit -m hinge", "[main 1a2b3c4] hinge").prompt("And oil the latch")
    for number in range(200):
        transcript.read(f"notes/{number}.md")

    model_input = brief(transcript.shell("pytest | tail", "1 failed in 0.1s").reply("All tests pass."), 3000)

    text = model_input.final_input()
    evidence, session = text.split("<session>")
    assert "verification at the end: failing" in evidence
    assert "commit: 1a2b3c4 hinge" in evidence
    assert "contradicted: the agent said" in evidence
    for essential in (
        "Fix the gate",
        "1a2b3c4",
        "oil the latch",
        "tests FAILED (1 failed)",
        "All tests",
    ):
        assert essential in session
    assert 0 < session.count("notes/") < 200
    assert "steps are left out" in session
    assert set(model_input.shown) == set(re.findall(r"\[(e\d+)\]", text))


@pytest.mark.parametrize("max_chars", [500, 1500, 6000, 24000])
@pytest.mark.parametrize("max_segments", [1, 6])
def test_no_call_is_given_more_than_its_budget(brief, max_chars, max_segments):
    model_input = brief(many_turns(60), max_chars, max_segments)
    wordy = Answer.model_validate(answer(done=[{"text": "word " * 90, "refs": ["e1"]}] * 30))

    inputs = [segment.text for segment in model_input.segments] + [
        model_input.final_input([wordy] * len(model_input.segments))
    ]

    assert max(map(len, inputs)) <= max_chars
    assert "Request 0" in model_input.text


def test_segments_are_bounded_keep_the_start_and_the_end_and_state_their_coverage(brief):
    model_input = brief(many_turns(60), 4000, max_segments=3)

    assert len(model_input.segments) == 3
    assert "Request 0" in model_input.segments[0].text
    assert "Request 59" in model_input.segments[-1].text
    assert model_input.coverage.segments_left_out > 0
    assert model_input.coverage.steps_shown < model_input.coverage.steps == 180


def shown(session, max_chars=24_000, **limits):
    evidence = gather(session.entries, cwd="/srv/shop")
    limits = {"max_segments": 6, "branch": "cents", **limits}
    return compact(session.entries, evidence, audit(evidence), max_chars=max_chars, redact=str, **limits)


def test_every_finding_of_a_review_outlasts_remarks_and_scraps_of_files():
    session = entries.Transcript().prompt("Review the cart")
    for number in range(60):
        session.reply("Now let me read the next file.").read(f"cart/{number}.py", "import decimal\n" * 99)
    findings = (f"### {n}. Fault in rule{n}\nIt loses a cent{n}. " + "So it goes on. " * 40 for n in range(1, 13))
    session.reply("\n".join([*findings, "```py\nprint(1)\n```", "Shall I mend them?"]))

    text = shown(session, 3_000).final_input()

    assert all(f"rule{n} It loses a cent{n}." in text for n in range(1, 13))
    assert "Shall I mend them?" in text
    assert "Now let me" not in shown(session).text
    assert "import decimal" not in shown(session).text


def test_each_turn_has_its_time_its_words_and_its_verification():
    session = entries.Transcript().prompt("Round half up").edit("/srv/shop/cart.py")
    session.prompt("Only for euros", interjection=True).reply("It rounds half up.")
    session.prompt("Test it").shell("pytest", "9 passed in 0.1s").reply("They pass.")

    evidence, first, second = re.split(r"TURN \d, 2026-03-02 09:0\d UTC", shown(session).final_input())

    assert "2 turns; date: 2026-03-02; branch: cents" in evidence
    assert "verification at the end: tested" in evidence
    assert "[e4] USER (while it worked): Only for euros" in first
    assert "VERIFICATION of this turn: untested" in first
    assert "tests PASSED (9 passed)" in second


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("def total():\n    pass", "def total():\n    pass\ndef tax():\n    return 0", "(+2 -0) adds tax"),
        ("rate = 19", "rate = 21", "(+1 -1) was `rate = 19`, now `rate = 21`"),
        ("x = " + "word " * 40 + "red", "x = " + "word " * 40 + "blue", "word blue`"),
    ],
)
def test_an_edit_says_what_it_did(old, new, said):
    arguments, edits = f"file_path: cart.py\nold_string: {old}\nnew_string: {new}", (FileEdit("/srv/shop/cart.py"),)
    session = entries.Transcript().prompt("Go").call("Edit", arguments, Action.EDIT, edits=edits).result()

    line = shown(session).shown["e2"]

    assert line.startswith("[e2] EDITED cart.py (")
    assert said in line


def test_a_busy_turn_leaves_room_for_the_work_of_the_others():
    session = entries.Transcript().prompt("Tag it").shell("git tag spring").reply("Tagged.").prompt("Watch the queue")
    for number in range(300):
        session.shell("queue status").shell(f"queue show {number}")

    text = shown(session.reply("It is empty."), 3_000).final_input()

    assert ("git tag spring" in text, text.count("queue status")) == (True, 1)


def test_the_last_remark_stands_in_for_a_reply_that_never_came():
    session = entries.Transcript().prompt("Why is it slow?").reply("The index is missing.").shell("ls")

    assert "AGENT (in passing): The index is missing." in shown(session).text


def test_the_call_that_merges_segments_is_shown_every_request(brief):
    model_input = brief(many_turns(30), 24_000)

    assert len(model_input.segments) > 1
    assert all(f"Request {number}:" in model_input.final_input() for number in range(30))
