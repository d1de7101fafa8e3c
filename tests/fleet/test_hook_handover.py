"""A session-end hook beside a running fleet."""

from backbrief.summaries import planning
from tests.support.archive import answer, column, id_of, import_files, parser_fix
from tests.support.cli import wait_until
from tests.support.hooks import fire, session_end
from tests.support.provider import FakeProvider, Hang


def test_an_ended_session_is_summarized_ahead_of_a_backlog(archive, fleet, configure, tmp_path):
    backlog = [parser_fix(hours_ago=100) for _ in range(4)]
    import_files(*(each.write(tmp_path) for each in backlog))
    ended = parser_fix(0)
    with FakeProvider(Hang(answer()), answer()) as provider:
        configure({"fleet": {"concurrency": {"summaries": 1}}, "summaries": {"chain": [provider.entry()]}})
        fleet.up(env={"SUMMARIES": "on"})
        planning.enqueue(archive, [id_of(each) for each in backlog])
        provider.wait_for(1)

        fire(session_end(ended, ended.write(tmp_path)))
        published = "SELECT subject FROM jobs WHERE kind = 'summarize' AND published_at IS NOT NULL"
        wait_until(lambda: str(id_of(ended)) in column(published))
        provider.release()
        wait_until(lambda: len(column("SELECT 1 FROM agent_summaries")) >= 2)
        assert column("SELECT session_id FROM agent_summaries ORDER BY created_at")[1] == id_of(ended)
