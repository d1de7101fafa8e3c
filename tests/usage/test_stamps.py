import json
import time
from pathlib import Path

import pytest

from backbrief.client.hook_events import note_of
from backbrief.client.hooks import send_spooled
from backbrief.client.spool import Spool
from backbrief.core.stamps import transcript_stamp
from backbrief.harnesses.claude_code.configuration import config_stamp
from backbrief.ingest.hooks import drain_spool
from backbrief.ledger.filters import Filters
from backbrief.ledger.queries.forgetting import erase, mark_forgotten
from backbrief.sessions.listing import list_sessions
from backbrief.settings import load_settings
from tests.support.archive import id_of, rows
from tests.support.claude_code import Transcript


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def start(transcript, source):
    event = {"hook_event_name": "SessionStart", "session_id": transcript.session_id, "cwd": transcript.cwd}
    if note := note_of(json.dumps(event | {"source": source}).encode(), time.time()):
        Spool(load_settings().home).add(note)


def stamps(archive, *transcripts):
    found = {each.id: each.config_stamp for each in list_sessions(archive, Filters(), None)}
    return [found[id_of(each)] for each in transcripts]


def quoted(rules, folder="/srv/a", day="2026-03-02"):
    files = f"# claudeMd\nContents of {folder}/CLAUDE.md (project instructions):\n\n{rules}\n"
    return f"<system-reminder>\n{files}# currentDate\nIt is {day}.\n</system-reminder>Mend it"


FILES = {
    "CLAUDE.md": "Be brief.\nSee @docs/style.md\n",
    "docs/style.md": "Tabs.",
    ".claude/settings.json": '{"a":1,"b":2}',
}


@pytest.mark.parametrize("name", [*FILES, "AGENTS.md", ".claude/skills/ship/SKILL.md", "~/.claude/CLAUDE.md"])
def test_a_change_to_any_file_in_force_changes_the_stamp(tmp_path, name):
    folder = write(tmp_path, FILES) / "docs"
    before = config_stamp(folder)

    write(Path.home() if name.startswith("~") else tmp_path, {name.removeprefix("~/"): '{"a": 3}'})

    assert config_stamp(folder) != before


def test_place_line_endings_and_granted_permissions_leave_the_stamp_alone(tmp_path):
    resaved = {
        "CLAUDE.md": "\ufeffBe brief.\r\nSee @docs/style.md\r\n\r\n",
        ".claude/settings.json": '{\n "b": 2, "a": 1}',
        ".claude/settings.local.json": '{"permissions": {"allow": ["Bash(ls)"]}}',
        "main.py": "pass",
    }

    assert config_stamp(write(tmp_path / "one", FILES)) == config_stamp(write(tmp_path / "other", FILES | resaved))


def test_a_session_keeps_the_stamp_of_its_start_and_an_older_one_gets_none(store, archive, tmp_path):
    folder = write(tmp_path / "shop", FILES)
    new, older = (Transcript(folder).prompt("Mend it").reply("Done.") for _ in range(2))
    first = config_stamp(folder)
    start(new, "startup")

    write(folder, {"CLAUDE.md": "Be long."})
    for transcript, source in ((new, "resume"), (new, "startup"), (older, "resume"), (older, "compact")):
        start(transcript, source)
    drain_spool(archive)
    store(new, older)

    assert stamps(archive, new, older) == [first, "unknown"]
    with archive.engine.begin() as connection:
        erase(connection, mark_forgotten(connection, id_of(new)))
    assert rows("SELECT * FROM config_stamps") == []


def test_another_machines_stamp_arrives_over_http(api, tmp_path, monkeypatch):
    monkeypatch.setenv("BACKBRIEF_URL", api.url)
    monkeypatch.setenv("BACKBRIEF_TOKEN", api.token("push"))
    start(transcript := Transcript(write(tmp_path, FILES)), "startup")

    send_spooled(load_settings())

    assert rows("SELECT session_id, stamp FROM config_stamps") == [(id_of(transcript), config_stamp(tmp_path))]


def test_instructions_that_a_transcript_opens_with_stamp_it(store, archive):
    one = Transcript().prompt(quoted("Be brief.")).reply("Done.").prompt(quoted("Be long.")).reply("Done.")
    same = Transcript().prompt(quoted("Be brief.", "/srv/b", "2026-04-01")).reply("Done.")
    other = Transcript().prompt(quoted("Be long.")).reply("Done.")
    resumed = Transcript().prompt("Mend it").reply("Done.").prompt(quoted("Be long.")).reply("Done.")

    store(one, same, other, resumed)

    first, second, third, last = stamps(archive, one, same, other, resumed)
    assert (first == second, len({first, third, last}), last) == (True, 3, "unknown")
    codex = "# AGENTS.md instructions for /srv/a\n\n<INSTRUCTIONS>\nBe brief.\n</INSTRUCTIONS>"
    assert transcript_stamp(codex) == transcript_stamp("<user_instructions>\n\nBe brief.\n\n</user_instructions>")


def test_a_project_that_is_excluded_by_name_leaves_no_stamp(configure, tmp_path):
    event = {"hook_event_name": "SessionStart", "session_id": "s1", "cwd": str(tmp_path / "mill")}
    assert note_of(json.dumps(event).encode(), time.time())
    configure({"projects": {"mill": {"exclude": True}}})
    assert note_of(json.dumps(event).encode(), time.time()) is None
