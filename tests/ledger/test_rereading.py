"""References stay when a newer reader, or a fuller transcript, gives a session more than it had."""

from dataclasses import replace

import pytest

from backbrief.harnesses.registry import all_harnesses
from backbrief.ledger.events import list_events
from backbrief.ledger.filters import Filters
from backbrief.schemas.event import Event, Kind, Notice, Status, session_uuid
from backbrief.search.find import search
from tests.support.archive import column, id_of, import_files, rows
from tests.support.claude_code import Transcript

CURRENT = all_harnesses()["claude-code"]


def read_as_released(path, cursor):
    """Version 1: no interjection of its own, a refusal for any tool error, and a prompt for a teammate's message."""
    for item in CURRENT.read(path, cursor):
        if isinstance(item, Event) and item.text.startswith("<tool_use_error>"):
            yield replace(item, status=Status.REFUSED)
        elif isinstance(item, Event) and item.notice is Notice.OTHER:
            yield replace(item, kind=Kind.PROMPT, notice=None)
        elif not (isinstance(item, Event) and item.interjection):
            yield item


def conversation():
    transcript = Transcript().prompt("Tidy the shed").refused("rm -r tools", saying="keep the wheelbarrow")
    transcript.call("Edit", file_path="a.py").queue("enqueue", "mind the hedgehog").queue("remove")
    transcript.result("<tool_use_error>File has not been read yet.</tool_use_error>", is_error=True).reply("Stuck.")
    return transcript.prompt("Another Claude session sent a message:\nThe rake is found.")


def test_the_released_readers_ids_still_name_the_same_events(archive, tmp_path):
    transcript = conversation()
    import_files(transcript.write(tmp_path))
    stored = column("SELECT native_id FROM archive_messages WHERE NOT detail ? 'interjection' ORDER BY seq")
    assert stored == [f"{record['uuid']}:0" for record in transcript.records if "uuid" in record]


def test_reading_again_corrects_events_in_place_and_numbers_new_ones_after_them(archive, tmp_path, monkeypatch):
    transcript = conversation()
    path, session = transcript.write(tmp_path), str(id_of(transcript))
    with monkeypatch.context() as patch:
        patch.setitem(all_harnesses(), "claude-code", replace(CURRENT, version=1, read=read_as_released))
        import_files(path)
    before = {event["ref"]: event for event in list_events(archive, session)}
    assert (before["e5"]["status"], before["e7"]["kind"]) == ("refused", "prompt")

    import_files(transcript.reply("Good.").write(tmp_path))

    after = {event["ref"]: event for event in list_events(archive, session)}
    assert list(after) == ["e1", "e2", "e3", "e8", "e4", "e5", "e9", "e6", "e7", "e10"]
    assert all(after[ref]["text"] == event["text"] for ref, event in before.items())
    assert {event["standing"] for event in after.values()} == {"live"}
    assert (after["e5"]["status"], after["e7"]["notice"]) == ("failed", "other")
    assert (after["e8"]["interjection"], after["e8"]["call_ref"]) == (True, "e2")
    assert column("SELECT metrics->'prompts' FROM session_cards") == [1]
    for word in ("wheelbarrow", "hedgehog"):
        assert [str(found.id) for found in search(archive, word, Filters(), 5)] == [session]


def test_a_session_read_after_each_record_has_the_references_of_one_read_whole(archive, tmp_path):
    transcript = conversation()
    records = transcript.records
    for count in range(1, len(records) + 1):
        transcript.records = records[:count]
        import_files(transcript.write(tmp_path))
    events = list_events(archive, str(id_of(transcript)))
    assert [event["seq"] for event in events] == list(range(1, 10))
    assert [event["ref"] for event in events if event["interjection"]] == ["e4", "e7"]


@pytest.mark.parametrize("order", ["parent first", "subagent first", "together"])
def test_a_relayed_subagent_counts_once_when_its_own_file_comes_too(archive, tmp_path, order):
    parent = Transcript().prompt("Mend the pump").call("Task", prompt="Look")
    child = Transcript(session_id=parent.session_id, agent_id="a1").prompt("Look").edit("pump.py").shell("pytest")
    parent.relay(child, parent.last_call_id).result("Done.", details={"agentId": "a1"}).reply("Mended.")
    paths = [parent.write(tmp_path), child.reply("Done.").write(tmp_path if order == "together" else tmp_path / "b")]

    for path in reversed(paths) if order == "subagent first" else paths:
        import_files(path)

    child_id = session_uuid("claude-code", "agent-a1", parent.session_id)
    counted = [event for event in list_events(archive, str(child_id)) if event["standing"] == "live"]
    assert len(counted) == len(child.records)
    assert rows("SELECT count(*), sum(output) FROM usage_calls WHERE session_id = :id", id=child_id) == [(3, 60)]
    [card] = column("SELECT card FROM session_cards WHERE session_id = :id", id=id_of(parent))
    assert (len(card["checks"]), [each["tool_calls"] for each in card["subagents"]]) == (1, [2])


def test_a_result_names_its_own_call_when_parallel_calls_end_out_of_order(archive, tmp_path):
    transcript = Transcript().prompt("Ship it")
    push = transcript.call("Bash", command="git push").last_call_id
    transcript.shell("gh api missing", "404", exit_code=1).last_call_id = push
    import_files(transcript.result("pushed").write(tmp_path))
    results = list_events(archive, str(id_of(transcript)), ["e4-e5"])
    assert [(event["text"], event["call_ref"]) for event in results] == [("404", "e3"), ("pushed", "e2")]
