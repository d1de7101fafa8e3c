import tracemalloc

import pytest

from backbrief.core.card.evidence import Subagent, gather
from backbrief.schemas.event import Action, Entry, Kind, Notice, Standing, Status
from tests.support.entries import Transcript


def asked():
    return Transcript().prompt("Mend the cart")


def test_order_is_that_of_the_ledger_and_not_of_the_references():
    session = Transcript().shell("pytest", exit_code=1).shell("pytest")
    first, second = gather(session.entries[2:] + session.entries[:2]).checks
    assert (first.refs, second.refs) == (("e3", "e4"), ("e1", "e2"))
    assert first.order < second.order


def test_a_background_run_counts_from_its_end_and_remembers_its_launch():
    session = Transcript().shell("pytest", status=Status.STARTED, call_id="job").edit("cart.py")
    assert (gather(session.entries).checks[0].status, gather(session.entries).unfinished_jobs) == ("unknown", ["e1"])
    evidence = gather(session.result(call_id="job", exit_code=0, derived=True).entries)
    (check,) = evidence.checks
    assert (check.status, check.refs, evidence.unfinished_jobs) == ("passed", ("e1", "e5"), [])
    assert check.began < evidence.changes[0].order < check.order


def test_a_run_sent_to_a_log_is_settled_when_the_log_is_shown():
    session = Transcript().shell("pytest > /tmp/run.log 2>&1 &").shell("tail /tmp/run.log", "....")
    checks = gather(session.shell("sleep 9; tail -3 /tmp/run.log", "2 failed, 7 passed in 9.1s").entries).checks
    assert [(check.status, check.refs) for check in checks] == [("unknown", ("e1", "e2")), ("failed", ("e1", "e6"))]


def test_a_call_without_a_result_is_a_gap():
    evidence = gather(asked().call("Bash", "pytest", Action.SHELL).entries)
    assert (evidence.checks[0].status, evidence.unanswered_calls) == ("unknown", ["e2"])


def test_copied_and_replaced_work_is_left_out_and_rewound_work_is_labelled():
    session = Transcript().shell("a", inherited=True).shell("b", standing=Standing.REPLACED)
    session.shell("c", standing=Standing.REWOUND).shell("d", standing=Standing.REMOVED)
    assert [(each.command, each.rewound) for each in gather(session.entries).commands] == [("c", True), ("d", False)]


def test_only_the_replies_that_close_a_turn_are_kept():
    session = asked().reply("Looking.").read("cart.py").reply("Mended.").prompt("And the docs?").reply("Written.")
    session.call("TodoWrite", action=Action.PLAN).result()
    assert [reply.text for reply in gather(session.entries).replies] == ["Mended.", "Written."]


def test_a_message_given_to_a_finishing_tool_closes_the_session():
    evidence = gather(asked().call("finish", "message: All tests pass.\nBye.").entries)
    assert [reply.text for reply in evidence.replies] == ["All tests pass.\nBye."]
    assert (evidence.ending.kind, evidence.unanswered_calls) == ("clean", [])


def test_the_submit_line_is_a_normal_end():
    session = asked().reply("Done.").shell("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", exit_code=-1)
    evidence = gather(session.entries)
    assert (evidence.ending.kind, len(evidence.replies), evidence.trailing_failures) == ("clean", 1, [])


@pytest.mark.parametrize(
    ("session", "kind", "ref"),
    [
        (asked().reply("Done.").notice(Notice.SLASH_COMMAND, "/exit"), "clean", "e2"),
        (asked().notice(Notice.API_ERROR, "529").reply("Done."), "clean", "e3"),
        (asked().shell("ls", status=Status.REFUSED).notice(Notice.INTERRUPTED), "interrupted", "e4"),
        (asked().notice(Notice.USAGE_LIMIT, "Resets at 5pm"), "usage_limit", "e2"),
        (asked().notice(Notice.API_ERROR, "500"), "api_error", "e2"),
        (asked().call("Bash", call_id="a").call("Read").result(), "mid_call", "e2"),
        (asked().shell("ls"), "no_reply", "e3"),
        (asked().reply("Done.").prompt("And the docs?"), "no_reply", "e3"),
    ],
)
def test_the_ending_is_told_from_the_last_events(session, kind, ref):
    ending = gather(session.entries).ending
    assert (ending.kind, ending.refs) == (kind, (ref,))


def test_only_the_last_unbroken_run_of_failures_trails():
    session = Transcript().shell("a", exit_code=1).shell("b").shell("c", exit_code=1).shell("d", exit_code=1)
    assert gather(session.reply("Done.").entries).trailing_failures == ["e6", "e8"]


def test_a_subagents_work_stands_where_it_reported_back_and_cites_both_sessions():
    parent = Transcript(None).edit("before.py").call("Task", "description: Test it", Action.DELEGATE, "task")
    parent.result(call_id="task", subagent="child").edit("after.py").reply("Done.")
    child = Transcript(None).shell("pytest").reply("All tests pass.")
    evidence = gather(parent.entries, [Subagent("child", None, child.entries)])
    (check,) = evidence.checks
    assert (check.refs, check.subagent.refs, check.subagent.title) == (("e3",), ("e1", "e2"), "Test it")
    assert evidence.changes[0].order < check.order < evidence.changes[1].order
    assert [reply.text for reply in evidence.replies] == ["Done."]


def test_a_subagent_in_the_background_is_placed_by_when_it_ended():
    parent = Transcript().call("Task", action=Action.DELEGATE, subagent="child").result(status=Status.STARTED)
    parent.reply("Started.")
    parent.wait(minutes=9).prompt("And now?").reply("It passed.")
    child = Transcript().wait(minutes=5).shell("pytest")
    evidence = gather(parent.entries, [Subagent("child", None, child.entries)])
    assert evidence.replies[0].order < evidence.checks[0].order < evidence.replies[1].order


def test_a_pull_request_that_the_harness_also_recorded_counts_once():
    address = "https://h.test/a/b/pull/7"
    session = Transcript().shell("gh pr create", address).notice(Notice.PULL_REQUEST, address)
    session.call("mcp__github__create_pull_request").result(status=Status.REFUSED)
    assert [(d.identifier, d.status) for d in gather(session.entries).deliveries] == [
        (address, "passed"),
        (None, "refused"),
    ]


def test_tool_output_is_not_held():
    def stream():
        for n in range(300):
            yield Entry(seq=2 * n, kind=Kind.TOOL_CALL, action=Action.SHELL, text="ls", call_id=str(n))
            yield Entry(seq=2 * n + 1, kind=Kind.TOOL_RESULT, text=f"{n}" + "x" * 100_000, call_id=str(n))

    tracemalloc.start()
    evidence = gather(stream())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(evidence.commands) == 300
    assert peak < 3_000_000
