from backbrief.harnesses.discovery import find_files
from backbrief.schemas.event import Action, Kind, Notice, Status
from tests.support.reader_checks import notices, of_kind, own_figures
from tests.support.reading import read_in_pieces, read_sessions, write_lines
from tests.support.samples import FAILURE, VALVE, openclaw_session, write_openclaw_database


def with_request(words):
    header, request, *_ = openclaw_session()
    return [header, request | {"message": {"role": "user", "content": words}}]


def test_a_session_has_the_persons_words_and_each_commands_true_end(tmp_path):
    [session] = read_sessions(path := write_lines(tmp_path / "c1.jsonl", openclaw_session()))

    commands = {call.call_id: call.text for call in of_kind(session, Kind.TOOL_CALL) if call.action is Action.SHELL}
    results = [each for each in of_kind(session, Kind.TOOL_RESULT) if each.call_id in commands]
    assert (session.harness, [each.text for each in of_kind(session, Kind.PROMPT)]) == ("openclaw", ["Mend it"])
    assert [(commands[each.call_id], each.status, each.exit_code, each.text) for each in results] == [
        ("grep leak", Status.FAILED, 2, ""),
        ("pytest", Status.STARTED, None, "Running"),
        ("pytest", Status.FAILED, 1, FAILURE),
    ]
    assert (own_figures(session)["files_edited"], own_figures(session)["tokens"]["output"]) == ([VALVE], 40)
    assert (
        read_in_pieces(write_lines(tmp_path / "openclaw" / path.name, openclaw_session()))[0].entries == session.entries
    )


def test_its_database_gives_what_its_files_give(tmp_path):
    [from_file] = read_sessions(write_lines(tmp_path / "c1.jsonl", openclaw_session()))

    first, second = read_sessions(write_openclaw_database(tmp_path / "a.sqlite", *map(openclaw_session, ("c1", "c2"))))

    assert (first, second.info.native_id) == (from_file, "c2")


def test_a_file_with_no_sign_of_it_is_known_by_its_place_and_its_checkpoints_are_left_out(tmp_path):
    folder = tmp_path / "agents" / "main" / "sessions"
    path, _ = (write_lines(folder / name, with_request("Hello")) for name in ("c1.jsonl", "c1.checkpoint.9.jsonl"))
    elsewhere = write_lines(tmp_path / "c1.jsonl", with_request("Hello"))

    assert [read_sessions(each)[0].harness for each in (path, elsewhere)] == ["openclaw", "pi"]
    assert find_files([folder]) == [path]


def test_a_scheduled_message_is_a_task_and_no_prompt(tmp_path):
    [session] = read_sessions(write_lines(tmp_path / "openclaw" / "c1.jsonl", with_request("[cron:7 daily] Water it")))

    assert (of_kind(session, Kind.PROMPT), notices(session)) == ([], [Notice.TASK])
