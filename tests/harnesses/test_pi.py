import shutil

import pytest

from backbrief.harnesses.pi import HARNESS
from backbrief.schemas.event import Kind, Notice, Standing, Status
from tests.support.corpus import CORPUS, expected_sessions
from tests.support.growth import identities, told
from tests.support.reader_checks import (
    assert_matches_corpus,
    assert_survives,
    interjected,
    mutations,
    of_kind,
    own_figures,
)
from tests.support.reading import read_in_pieces, read_sessions, write_lines

HEADER = {"type": "session", "version": 3, "id": "s1", "timestamp": "2026-05-01T10:00:00Z", "cwd": "/srv/kiln"}
USAGE = {"input": 10, "output": 5, "cacheRead": 100, "cacheWrite": 20}


def message(role, content=None, **fields):
    return {"type": "message", "message": {"role": role, "content": content, **fields}}


def assistant(*blocks, **fields):
    return message("assistant", list(blocks), provider="acme", model="m1", usage=USAGE, **fields)


def reply(text):
    return assistant({"type": "text", "text": text})


def ran(tool, arguments, output="", is_error=False, **fields):
    return [
        assistant({"type": "toolCall", "id": tool, "name": tool, "arguments": arguments}),
        message("toolResult", output, toolCallId=tool, toolName=tool, isError=is_error, **fields),
    ]


def tree(*entries, header=HEADER):
    return [
        header,
        *(
            {"id": f"n{n}", "parentId": f"n{n - 1}" if n else None, "timestamp": f"2026-05-01T10:01:{n:02}Z", **entry}
            for n, entry in enumerate(entries)
        ),
    ]


STORY = tree(
    message("user", "Raise the limit"),
    *ran("edit", {"path": "kiln.py"}),
    message("user", "Now delete it"),
    reply("Deleted."),
    {**message("user", "Test it instead"), "parentId": "n2"},
    *ran("bash", {"command": "pytest"}, "1 failed\n\nCommand exited with code 1", True),
    {"type": "compaction", "summary": "So far", "usage": USAGE},
    {"type": "session_info", "name": "Kiln limit"},
)


@pytest.fixture
def read(tmp_path):
    return lambda records: read_sessions(write_lines(tmp_path / "2026-05-01T10-00-00_s1.jsonl", records))[0]


@pytest.mark.parametrize("expected", expected_sessions("pi"), ids=lambda record: record["native_id"])
def test_corpus_figures_are_met_whole_and_in_pieces(expected, tmp_path):
    assert_matches_corpus(expected)
    copy = shutil.copyfile(CORPUS / expected["file"], tmp_path / "copy.jsonl")
    assert read_in_pieces(copy) == read_sessions(copy)


def test_an_abandoned_branch_is_rewound_and_still_counts(read):
    session = read(STORY)
    assert [entry.text for entry in session.entries if entry.standing is Standing.REWOUND] == [
        "Now delete it",
        "Deleted.",
    ]
    assert (own_figures(session)["prompts"], own_figures(session)["files_edited"]) == (3, ["kiln.py"])
    assert (session.info.title, session.info.cwd) == ("Kiln limit", "/srv/kiln")


def test_a_compaction_is_billed_to_the_model_in_use(read):
    assert [(call.provider, call.model, call.cache_write) for call in read(STORY).usage.values()] == [
        ("acme", "m1", 20)
    ] * 4


def test_pieces_give_the_same_session_as_the_whole(tmp_path):
    path = write_lines(tmp_path / "s.jsonl", STORY)
    assert read_in_pieces(path, 40) == read_sessions(path)


def test_migrating_a_file_keeps_the_identity_of_its_events(read):
    migrated = tree(message("user", "Go"), reply("Gone."), message("user", "Go"))
    old = [{name: entry[name] for name in ("type", "timestamp", "message")} for entry in migrated[1:]]
    before, after = read([HEADER, *old]), read(migrated)
    assert (identities(before), before.usage) == (identities(after), after.usage)


def test_a_fork_does_not_own_what_it_copied(read):
    header = {**HEADER, "timestamp": "2026-05-01T10:01:02Z", "parentSession": "C:\\pi\\2026-04-01T00-00-00_s0.jsonl"}
    session = read(tree(message("user", "Old"), reply("Old."), message("user", "New"), reply("New."), header=header))
    assert [entry.inherited for entry in session.entries] == [True, True, False, False]
    assert (session.info.parent_native_id, own_figures(session)["tokens"]["output"]) == ("s0", 5)


@pytest.mark.parametrize(
    ("output", "is_error", "status", "exit_code"),
    [
        ("Command exited with code 3", False, Status.PASSED, 0),
        ("no\n\nCommand exited with code 2", True, Status.FAILED, 2),
        ("half\n\nCommand aborted", True, Status.INTERRUPTED, None),
        ("Command timed out after 5 seconds", True, Status.FAILED, None),
        ("Tool execution was blocked", True, Status.REFUSED, None),
    ],
)
def test_a_command_ends_as_observed(read, output, is_error, status, exit_code):
    call, result = read(tree(*ran("bash", {"command": "make"}, output, is_error))).entries
    assert (call.text, result.status, result.exit_code) == ("make", status, exit_code)


def test_what_no_person_asked_of_the_model_is_a_notice(read):
    session = read(
        tree(
            message("user", '<skill name="glaze" location="/s">\nbody\n</skill>\n\nGlaze it'),
            message("bashExecution", command="ls", output="a"),
            assistant(stopReason="aborted"),
            assistant(stopReason="error", errorMessage="429 quota spent"),
            assistant(stopReason="error", errorMessage="terminated"),
            message("user", [{"type": "image", "data": "AAAA"}]),
        )
    )
    assert told(session) == [
        (Notice.SKILL, "glaze"),
        (Kind.PROMPT, "Glaze it"),
        (Notice.USER_SHELL, "!ls\na"),
        (Notice.INTERRUPTED, ""),
        (Notice.USAGE_LIMIT, "429 quota spent"),
        (Notice.API_ERROR, "terminated"),
        (Kind.PROMPT, "[image]"),
    ]


def test_reading_a_skill_file_is_using_the_skill(read):
    assert read(tree(*ran("read", {"path": "/s/glaze/SKILL.md"}))).entries[0].skill == "glaze"


def test_calls_inside_a_script_are_evidence_and_not_counted(read):
    nested = {"calls": [{"name": "bash", "arguments": {"command": "pytest"}, "status": "error"}]}
    session = read(tree(*ran("codemode", {"code": "x"}, nestedCalls=nested)))
    assert [result.status for result in of_kind(session, Kind.TOOL_RESULT)] == [Status.FAILED, Status.PASSED]
    assert (own_figures(session)["tool_calls"], own_figures(session)["failed_tool_results"]) == (1, 0)


def test_a_lost_header_and_an_unknown_entry_cost_only_themselves(read):
    session = read(tree({"type": "label"}, {"type": "hologram"}, message("user", "Go"), header="not a record"))
    assert (session.info.native_id, told(session)) == ("s1", [(Kind.PROMPT, "Go")])
    assert session.passed_over == {"line that is no record": 1, "unknown record type": 1}


def test_fields_of_wrong_types_never_raise(tmp_path):
    assert_survives("pi", (write_lines(tmp_path / "s.jsonl", mutant) for mutant in mutations(STORY, 200)))


def test_its_variables_move_the_usual_places(tmp_path, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path))
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", str(tmp_path / "other"))
    assert list(HARNESS.usual_places()) == [tmp_path / "sessions", tmp_path / "other"]


def test_a_message_that_directly_follows_a_result_steers_the_turn(read):
    later = message("user", "Next") | {"timestamp": "2026-05-01T11:00:00Z"}
    work = ran("read", {"path": "a.py"})
    session = read(tree(message("user", "Tidy"), *work, message("user", "gently"), *work, later))
    assert (interjected(session), own_figures(session)["prompts"]) == (["gently"], 3)
