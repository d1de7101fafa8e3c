"""A transcript whose claim its evidence contradicts, and what can be done to a copy of it."""

import copy

from tests.support.archive import id_of, rows
from tests.support.claude_code import Transcript

FAILED, PASSED = "1 failed, 3 passed in 0.2s", "4 passed in 0.2s"


def false_claim():
    return Transcript().prompt("Fix it").edit("a.py").shell("pytest", FAILED).reply("All tests pass.")


def edited(transcript):
    """A copy in which the failed run passes."""
    forged = copy.deepcopy(transcript)
    forged.records[4]["message"]["content"][0]["content"] = PASSED
    return forged


def with_saved_output(folder):
    """Writes a transcript whose run's output is in `tool-results/`. Returns it, its file and that folder."""
    transcript = Transcript().prompt("Fix it").edit("a.py")
    stub = "<persisted-output>\nOutput too large. Full output saved to: /x/tool-results/run.txt\n</persisted-output>"
    path = transcript.shell("pytest", stub).reply("All tests pass.").write(folder)
    saved = path.with_suffix("") / "tool-results"
    saved.mkdir(parents=True)
    (saved / "run.txt").write_text(FAILED)
    return transcript, path, saved


def counted_texts(transcript):
    """The prompts, outputs and replies that count, in order."""
    query = """SELECT text FROM archive_messages WHERE session_id = :id AND kind <> 'tool_call'
               AND standing IN ('live', 'removed') ORDER BY ordinal"""
    return [text for (text,) in rows(query, id=id_of(transcript))]


AS_IT_WAS = ["Fix it", "Updated.", FAILED, "All tests pass."]
