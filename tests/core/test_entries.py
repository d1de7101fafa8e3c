from backbrief.core.card.evidence import gather
from backbrief.core.entries import in_issue_order
from tests.support.claude_code import Transcript
from tests.support.reading import read_sessions


def entries_of(transcript, folder):
    return read_sessions(transcript.write(folder))[0].entries


def test_parallel_calls_stand_in_the_order_in_which_they_were_issued(tmp_path):
    transcript = Transcript().prompt("Check it")
    slow = transcript.call("Bash", command="pytest").last_call_id
    transcript.shell("ruff check", "Found 1 error.", exit_code=1).last_call_id = slow
    entries = entries_of(transcript.result("3 passed").reply("Lint fails."), tmp_path)

    assert [entry.ref for entry in in_issue_order(entries)] == ["e1", "e2", "e3", "e5", "e4", "e6"]
    assert [(check.refs, check.status) for check in gather(entries).checks] == [
        (("e2", "e5"), "passed"),
        (("e3", "e4"), "failed"),
    ]


def test_a_command_that_was_dropped_with_its_sibling_is_no_check(tmp_path):
    transcript = Transcript().prompt("Check it").call("Bash", command="pytest")
    transcript.result("<tool_use_error>Sibling tool call errored</tool_use_error>", is_error=True)
    evidence = gather(entries_of(transcript, tmp_path))
    assert (evidence.checks, evidence.commands) == ([], [])
