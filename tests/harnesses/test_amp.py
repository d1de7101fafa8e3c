import pytest

from backbrief.schemas.event import Kind, Notice, Status
from tests.support.corpus import expected_sessions, needs_corpus
from tests.support.reader_checks import (
    assert_matches_corpus,
    assert_survives,
    interjected,
    mutations,
    notices,
    outcomes,
    own_figures,
    write_document,
)
from tests.support.reading import read_sessions


def exchange(name, arguments, **run):
    call_id = f"{name}-{len(str(arguments))}-{run['status']}"
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]},
        {"role": "user", "content": [{"type": "tool_result", "toolUseID": call_id, "run": run}]},
    ]


def thread(*messages):
    tree = {"uri": "file:///home/dev/caf%C3%A9", "repository": {"url": "https://x.test/a/b", "ref": "refs/heads/fix"}}
    environment = {"initial": {"trees": [tree], "platform": {"client": "CLI Execute Mode"}}}
    return {"id": "T-1", "created": 1772000000000, "title": "Fern", "env": environment, "messages": list(messages)}


def said(role, text, **fields):
    return {"role": role, "content": [{"type": "text", "text": text}], **fields}


WORK = thread(
    said("user", "Fix it", meta={"sentAt": 1772000000100}),
    *exchange("Bash", {"cmd": "pytest"}, status="done", result={"output": "1 failed", "exitCode": 1}),
    *exchange("Bash", {"cmd": "make"}, status="done", result={"output": "built"}),
    *exchange("create_file", {"path": "a.py"}, status="done", result="Created"),
    *exchange("edit_file", {"path": "b.py"}, status="error", error={"message": "No match"}),
    *exchange("Bash", {"cmd": "git push"}, status="rejected-by-user"),
    *exchange("Read", {"path": "a.png"}, status="done", result={"isImage": True, "content": "iVBORw0KGgo"}),
    said("assistant", "Part", state={"type": "cancelled"}, usage={"inputTokens": 3, "cacheReadInputTokens": 70}),
)


@pytest.fixture
def read(tmp_path):
    return lambda document: read_sessions(write_document(tmp_path / "T-1.json", document))[0]


def test_a_thread_tells_where_and_how_it_ran(read):
    info = read(WORK).info
    assert (info.cwd, info.branch, info.remote, info.mode) == (
        "/home/dev/café",
        "fix",
        "https://x.test/a/b",
        "headless",
    )


def test_results_show_what_happened_and_hold_no_image(read):
    session = read(WORK)
    assert outcomes(session) == [
        (Status.FAILED, 1, "1 failed"),
        (Status.UNKNOWN, None, "built"),
        (Status.PASSED, None, "Created"),
        (Status.FAILED, None, "No match"),
        (Status.REFUSED, None, ""),
        (Status.PASSED, None, "[image]"),
    ]
    assert (own_figures(session)["files_edited"], notices(session)) == (["a.py"], [Notice.INTERRUPTED])


def test_what_is_still_under_way_waits_so_that_events_never_change(read):
    call, running = exchange("Bash", {"cmd": "pytest"}, status="in-progress")
    early = read(thread(said("user", "Fix it"), call, running, said("assistant", "Th", state={"type": "streaming"})))
    assert [entry.kind for entry in early.entries] == [Kind.PROMPT, Kind.TOOL_CALL]
    assert read(thread(*WORK["messages"][:4])).entries == read(WORK).entries[:4]


def test_an_unknown_block_is_counted_and_the_rest_is_read(read):
    session = read(thread({"role": "assistant", "content": [{"type": "hologram"}]}, said("user", "Hello")))
    assert (session.passed_over, len(session.entries)) == ({"unknown record type": 1}, 1)


def test_fields_of_the_wrong_type_never_raise(tmp_path):
    assert_survives("amp", (write_document(tmp_path / "t.json", mutant) for mutant in mutations(WORK)))


@needs_corpus
@pytest.mark.parametrize("expected", expected_sessions("amp"), ids=lambda expected: expected["native_id"])
def test_figures_match_the_corpus(expected):
    assert_matches_corpus(expected)


def test_steering_and_a_refusals_reason_are_interjections(read):
    call, result = exchange("Bash", {"cmd": "rm x"}, status="rejected-by-user")
    result["content"][0]["userInput"] = {"accepted": False, "denyFeedback": "keep it"}
    session = read(thread(said("user", "Tidy"), call, result, said("user", "gently", meta={"steer": True})))
    assert (interjected(session), own_figures(session)["prompts"]) == (["keep it", "gently"], 2)
