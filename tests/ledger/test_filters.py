import asyncio
import json
from datetime import UTC, datetime

import pytest
from mcp import Client

from backbrief.endpoints import ask
from backbrief.mcp.server import create_server
from tests.support.archive import import_files
from tests.support.claude_code import Transcript


@pytest.fixture
def week(archive, tmp_path):
    """A session late on Monday, one on Wednesday, and one that lay idle from Monday until Friday."""

    def on(day, hour):
        return datetime(2026, 2, day, hour, tzinfo=UTC)

    paused = Transcript(start=on(2, 9)).prompt("paused tulips").reply("Begun.")
    paused.now = on(6, 9)
    monday, wednesday = Transcript(start=on(2, 23)).prompt("monday tulips"), Transcript(start=on(4, 9))
    for each in (paused.prompt("Go on."), monday, wednesday.prompt("wednesday tulips")):
        import_files(each.reply("Done.").write(tmp_path))


def names(sessions):
    return sorted(each["request"].split()[0] for each in sessions)


def test_commands_find_the_sessions_in_which_something_happened_on_those_days(week, run):
    for options, expected in {
        "--since 2026-02-02 --until 2026-02-02 --tz UTC": ["monday", "paused"],
        "--since 2026-02-03 --until 2026-02-05 --tz UTC": ["wednesday"],
        "--since 2026/2/3 --until 2026-02-03 --tz Asia/Tokyo": ["monday"],
        "--since 2026-02-05": ["paused"],
        "--until 2026-02-02T12:00Z": ["paused"],
        "--since 5000w": ["monday", "paused", "wednesday"],
    }.items():
        for command in (["sessions"], ["search", "tulips"]):
            assert names(json.loads(run(*command, *options.split(), "--json")[1])) == expected, options
    estimate = run("summarize", "--since", "2026-02-04", "--until", "2026-02-04", "--estimate", "--json")
    assert json.loads(estimate[1])["sessions"] + json.loads(estimate[1])["without_call"] == 1


@pytest.mark.parametrize("command", ["sessions", "search x", "open", "commits", "usage", "summarize --estimate"])
def test_a_range_that_is_empty_or_no_time_is_refused(archive, run, command):
    assert "range is empty" in run(*command.split(), "--since", "2026-02-03", "--until", "2026-02-02")[2]
    assert "is no time" in run(*command.split(), "--until", "3/2/2026")[2]


def test_the_api_takes_dates_and_refuses_a_parameter_that_it_does_not_know(week, api):
    def get(query):
        return api.request("GET", f"/api/sessions?{query}", "read")

    assert names(get("since=2026-02-04&until=2026-02-04&tz=UTC").json()) == ["wednesday"]
    assert (get("since_hours=1").json(), len(get("since_hours=800000").json())) == ([], 3)
    assert get("since=7d&since_hours=1").status_code == 400
    refused = get("from=2026-02-04")
    assert refused.status_code == 400
    assert "Unknown query parameter: from. This route takes project," in refused.json()["error"]["message"]


def test_mcp_takes_dates_and_refuses_an_argument_that_it_does_not_know(week, archive):
    async def search(**arguments):
        async with Client(create_server(lambda name, **given: ask(archive.settings, name, **given))) as client:
            return (await client.call_tool("search", {"query": "tulips", **arguments})).content[0].text

    found = asyncio.run(search(since="2026-02-04", until="2026-02-04"))
    assert ("wednesday" in found, "monday" in found, "paused" in found) == (True, False, False)
    assert "Unknown argument: before." in asyncio.run(search(before="2026-02-04"))
