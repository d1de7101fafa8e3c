"""A session-end hook beside a running fleet."""

import os

from backbrief.local.doorbell import is_listening, open_doorbell
from backbrief.local.home import prepare_home
from backbrief.settings import load_settings
from backbrief.summaries import planning
from tests.support.archive import answer, column, id_of, import_files, parser_fix
from tests.support.cli import wait_until
from tests.support.fleet import flower_api
from tests.support.hooks import fire, session_end, spooled
from tests.support.provider import FakeProvider, Hang

SECRET = 'plum-and-"quince"-4471'


def test_an_ended_session_is_taken_by_the_fleet_and_summarized_ahead_of_a_backlog(archive, fleet, configure, tmp_path):
    backlog = [parser_fix(hours_ago=100) for _ in range(4)]
    import_files(*(each.write(tmp_path) for each in backlog))
    ended, leaky = parser_fix(0), parser_fix(0).reply(f"The login is {SECRET}")
    with FakeProvider(Hang(answer()), answer()) as provider:
        configure({"fleet": {"concurrency": {"summaries": 1}}, "summaries": {"chain": [provider.entry()]}})
        fleet.up(env={"SUMMARIES": "on"})
        planning.enqueue(archive, [id_of(each) for each in backlog])
        provider.wait_for(1)

        fire(session_end(ended, ended.write(tmp_path)), env={"SHOP_PASSWORD": SECRET})
        published = "SELECT subject FROM jobs WHERE kind = 'summarize' AND published_at IS NOT NULL"
        wait_until(lambda: str(id_of(ended)) in column(published))
        provider.release()
        wait_until(lambda: len(column("SELECT 1 FROM agent_summaries")) >= 2)
        assert column("SELECT session_id FROM agent_summaries ORDER BY created_at")[1] == id_of(ended)
        wait_until(lambda: flower_api("/api/tasks?taskname=backbrief.take_hooks&state=SUCCESS"))

        fire(session_end(leaky, leaky.write(tmp_path)), env={"SHOP_PASSWORD": SECRET})
        said = column("SELECT text FROM archive_messages WHERE text LIKE 'The login%'")
        assert said == ["The login is [REDACTED:known_secret]"]


def test_a_hook_delivers_its_own_note_when_nobody_answers_the_ring(archive, tmp_path):
    home, ended = load_settings().home, parser_fix()
    prepare_home(home)
    with os.fdopen(open_doorbell(home), "rb", buffering=0) as bell:
        fire(session_end(ended, ended.write(tmp_path)))
        assert bell.read(10) == b"."
    assert (spooled(), column("SELECT id FROM archive_sessions")) == ([], [id_of(ended)])
    assert not is_listening(home)
