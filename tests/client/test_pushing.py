import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from backbrief.admin import health
from backbrief.context import open_archive
from backbrief.core import own_runs
from backbrief.core.batching import BATCH_ITEMS
from backbrief.jobs import broker
from backbrief.schemas.errors import UnavailableError
from backbrief.schemas.job import JobKind
from tests.support.archive import answer, column, id_of, parser_fix, rows, run_owed, summarize
from tests.support.claude_code import Transcript
from tests.support.provider import FakeProvider
from tests.support.reader_checks import write_document

SECRET = "ghp_" + "Zx81Qm4TbV7nK2cRw9LpD3sYh6JfA0uEg5Ni"


def texts():
    return column("SELECT text FROM archive_messages WHERE standing = 'live' ORDER BY ordinal")


def texts_sent(wire):
    sent = [keyed["event"]["text"] for batch in wire.batches for keyed in batch.get("events", ())]
    wire.uploads.clear()
    return sent


def write_trajectory(folder, *messages):
    """A format that can only be read whole."""
    steps = [{"step_id": number, "source": "agent", "message": text} for number, text in enumerate(messages, 1)]
    document = {"schema_version": "ATIF-v1.4", "session_id": "t1", "agent": {"name": "agent"}, "steps": steps}
    return write_document(folder / "trajectory.json", document)


def test_a_push_redacts_here_and_has_the_card_built_there(laptop, wire, archive):
    Transcript(cwd=f"/home/dev/{SECRET}").prompt(f"Use {SECRET}").write(laptop.folder)

    laptop.push()

    assert SECRET not in json.dumps(wire.uploads)
    assert texts() == ["Use [REDACTED:github_token]"]
    assert broker.queue_depths(archive)["metrics"] == 1


def test_only_what_was_appended_is_sent_and_a_push_of_nothing_still_marks_the_host(laptop, wire):
    transcript = Transcript().prompt("one")
    transcript.write(laptop.folder)
    laptop.push()
    assert texts_sent(wire) == ["one"]

    transcript.reply("two").write(laptop.folder)
    laptop.push()
    assert texts_sent(wire) == ["two"]

    [seen] = column("SELECT last_seen_at FROM hosts WHERE name = 'laptop'")
    laptop.push()
    assert len(wire.uploads) == 1
    assert column("SELECT last_seen_at > :seen FROM hosts", seen=seen) == [True]


def test_nothing_of_a_summarizers_own_run_is_pushed_even_as_it_grows(laptop, wire):
    own = [
        Transcript(cwd=f"/tmp/{own_runs.FOLDER_PREFIX}x1/empty").prompt("Summarize"),
        Transcript(session_id=own_runs.new_session_id()).prompt("Summarize"),
        Transcript().prompt(f"{own_runs.PROMPT_OPENING}\n\nSummarize"),
    ]
    theirs = Transcript().prompt("one")
    for reply in ("two", "three"):
        theirs.reply(reply).write(laptop.folder)
        for transcript in own:
            transcript.reply("Summarized").write(laptop.folder)
        laptop.push()
    assert texts() == ["one", "two", "three"]
    assert [each.session_id for each in own if each.session_id in json.dumps(wire.uploads)] == []


def test_a_file_that_is_read_whole_sends_only_its_changes(laptop, wire):
    for messages, news in ((("a", "b"), ["a", "b"]), (("a", "b", "c"), ["c"]), (("a",), []), (("a", "b"), ["b"])):
        write_trajectory(laptop.folder, *messages)
        laptop.push()
        assert texts_sent(wire) == news
        assert texts() == list(messages)


def test_a_session_pushed_from_two_hosts_counts_once(laptop, desktop):
    path = parser_fix().write(laptop.folder)
    shutil.copy(path, desktop.folder)
    laptop.push()
    counts = "SELECT (SELECT count(*) FROM archive_messages), (SELECT sum(output) FROM usage_calls)"
    once = rows(counts)

    desktop.push()

    assert column("SELECT host FROM archive_sessions") == ["laptop"]
    assert rows(counts) == once == [(8, 80)]
    assert column("SELECT name FROM hosts ORDER BY name") == ["desktop", "laptop"]


def test_a_forgotten_session_stays_out(laptop):
    transcript = parser_fix()
    rows("INSERT INTO forgotten_sessions (id) VALUES (:id)", id=id_of(transcript))
    transcript.write(laptop.folder)

    [pushed] = laptop.push()

    assert [receipt.result for _, receipt in pushed.results] == ["forgotten"]
    assert column("SELECT id FROM archive_sessions") == texts() == []


def test_the_rules_of_both_machines_exclude_until_they_are_lifted(laptop, wire, configure):
    for name in ("ours", "theirs"):
        Transcript(cwd=f"/home/dev/{name}").prompt(name).write(laptop.folder)
    deleted = Transcript(cwd="/home/dev/ours").prompt("deleted").write(laptop.folder)
    laptop.configure(projects={"ours": {"exclude": True}})
    configure({"projects": {"theirs": {"exclude": True}}})

    laptop.push()
    deleted.unlink()
    laptop.push()
    assert "ours" not in json.dumps(wire.uploads)
    assert texts() == []

    configure({"projects": {"theirs": {"exclude": False}}})
    laptop.push()
    assert texts() == ["theirs"]

    laptop.configure(projects={})
    laptop.push()
    assert sorted(texts()) == ["ours", "theirs"]


@pytest.mark.parametrize("rule_comes_late", [False, True])
def test_a_project_that_is_local_only_here_reaches_no_other_provider_there(laptop, desktop, configure, rule_comes_late):
    transcript = parser_fix()
    path = transcript.write(laptop.folder)
    if rule_comes_late:
        laptop.push()
        path.unlink()
    laptop.configure(projects={"orchard": {"localOnly": True}})
    laptop.push()
    transcript.title("From a machine without the rule").write(desktop.folder)
    desktop.push()
    run_owed(JobKind.CARD)

    with FakeProvider(answer()) as hosted, FakeProvider(answer()) as local:
        configure({"summaries": {"chain": [hosted.entry("hosted", local=False), local.entry()]}})
        summarize(transcript)

    assert hosted.requests == []
    assert local.requests


def test_a_long_file_goes_on_where_an_outage_stopped_it(laptop, wire):
    messages = [f"step {number}" for number in range(BATCH_ITEMS + 2)]
    write_trajectory(laptop.folder, *messages)
    wire.answer = lambda _upload: 502 if len(wire.batches) > 1 else None
    with pytest.raises(UnavailableError, match="502"):
        laptop.push()
    wire.uploads.clear()
    wire.answer = lambda _upload: None

    laptop.push()

    assert texts_sent(wire) == messages[BATCH_ITEMS:]
    assert texts() == messages


def test_a_restored_and_a_new_archive_get_everything_again(laptop, desktop, api, servers, monkeypatch):
    Transcript().prompt("before the backup").write(laptop.folder)
    laptop.push()
    api.archive.engine.dispose()
    with servers.database(api.archive.engine.url.database) as backup:
        Transcript().prompt("after it").write(laptop.folder)
        laptop.push()
        monkeypatch.setenv("DATABASE_URL", servers.database_url(backup))
        # Another machine's writes must not hide the loss.
        for number in range(3):
            Transcript().prompt(f"desktop {number}").write(desktop.folder)
        desktop.push()

        laptop.push()
        assert {"before the backup", "after it"} <= set(texts())

        rows("TRUNCATE archive_sessions, push_senders CASCADE")
        laptop.push()
        assert sorted(texts()) == ["after it", "before the backup"]
        open_archive().engine.dispose()


def test_two_pushes_at_once_send_each_event_once(laptop, wire):
    for number in range(8):
        Transcript().prompt(str(number)).write(laptop.folder)

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: laptop.push(), range(2)))

    assert sorted(texts_sent(wire)) == sorted(texts()) == list("01234567")


def test_a_refused_batch_and_a_bad_file_stop_nothing_and_show_in_status(laptop, wire, archive):
    refused = Transcript(session_id="a").prompt("refused").write(laptop.folder)
    torn = Transcript(session_id="b").prompt("taken").write(laptop.folder)
    torn.write_text(torn.read_text() + "{no json\n")
    wire.answer = lambda upload: 413 if "batch" in upload and upload["path"] == str(refused) else None

    laptop.push()

    report = health.status(archive)
    assert texts() == ["taken"]
    assert [(each["host"], each["path"]) for each in report["unreadable"]] == [("laptop", str(refused))]
    assert sum(report["passed_over"].values()) == 1

    wire.answer = lambda _upload: None
    torn.unlink()
    laptop.push()

    assert sorted(texts()) == ["refused", "taken"]
    left = rows("SELECT path, is_gone, error, passed_over FROM sources ORDER BY is_gone")
    assert left == [(str(refused), False, None, {}), (str(torn), True, None, {})]


def test_projects_are_regrouped_once_for_a_push_of_many_files(laptop, wire):
    for number in range(3):
        Transcript(f"/home/dev/orchard/.worktrees/w{number}").prompt("Prune").write(laptop.folder)

    laptop.push()

    assert json.dumps(wire.uploads).count('"is_last": true') == 1
    assert column("SELECT name FROM projects") == ["orchard"]
