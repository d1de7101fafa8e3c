import json
from operator import itemgetter

from backbrief.schemas.job import JobKind
from backbrief.store.engine import make_engine
from backbrief.store.migrate import migrate
from tests.support.archive import run_owed
from tests.support.cli import backbrief
from tests.support.corpus import CORPUS, expected_sessions, needs_corpus


def _json(*args, env=None):
    result = backbrief(*args, "--json", env=env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@needs_corpus
def test_pushing_the_corpus_gives_what_importing_it_gives(laptop, servers, configure):
    folders = sorted(path for path in CORPUS.iterdir() if path.is_dir() and path.name != "outcomes")
    configure({"host": "laptop"})

    push_tally = _json("push", *folders, env=laptop.env)
    run_owed(JobKind.CARD)
    pushed = _json("sessions", "--all")
    with servers.database() as name:
        elsewhere = {"DATABASE_URL": servers.database_url(name)}
        engine = make_engine(elsewhere["DATABASE_URL"])
        migrate(engine)
        engine.dispose()
        import_tally = _json("import", *folders, env=elsewhere)
        imported = _json("sessions", "--all", env=elsewhere)

    assert len(pushed) >= len(expected_sessions()) > 100
    # A project keeps the id of the folder or remote that came first, and `import` reads files side by side.
    project_ids = set()
    for ours, theirs in zip(sorted(pushed, key=itemgetter("id")), sorted(imported, key=itemgetter("id")), strict=True):
        project_ids.add((ours.pop("project_id"), theirs.pop("project_id")))
        assert ours == theirs
    assert len(project_ids) == len(dict(project_ids)) == len({theirs for _, theirs in project_ids})
    assert push_tally == import_tally | {"commits": 0}
