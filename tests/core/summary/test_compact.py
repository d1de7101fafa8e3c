import re

import pytest

from backbrief.core.card.evidence import gather
from backbrief.core.claims.audit import audit
from backbrief.core.summary.compact import compact
from backbrief.schemas.summary import Answer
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
    assert "is contradicted" in evidence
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
