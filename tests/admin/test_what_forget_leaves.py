"""Forks, leftovers, and forgetting many sessions at once."""

import io
import json
from datetime import UTC, datetime, timedelta

import pytest

from backbrief.admin.forget import forget
from backbrief.ingest.scan import survey
from backbrief.memory import decisions
from backbrief.store.tables import metadata
from tests.support.archive import column, id_of, import_files, parser_fix
from tests.support.claude_code import Transcript
from tests.support.codex import Rollout
from tests.support.projects import pushed, worked


def tables_that_mention(pattern):
    query = "SELECT count(*) FROM {} AS t WHERE CAST(t AS text) ~* :pattern"
    return {name for name in metadata.tables if column(query.format(name), pattern=pattern) != [0]}


@pytest.mark.parametrize("among_others", [False, True])
def test_a_fork_that_arrives_later_brings_only_its_own_work(archive, store, among_others):
    original = store(Transcript().prompt("Quince plan").shell("cat plan", "quince").title("Quince work"))
    forget(archive, original.session_id)
    store(original.prompt("More quince").reply("Quince again."))
    fork, bare_copy = original.fork().prompt("Pears now").reply("Done."), original.fork()

    store(fork, *[bare_copy, worked("/srv/other")] * among_others)

    assert tables_that_mention("quince") == set()
    said = column("SELECT text FROM archive_messages WHERE session_id = :id ORDER BY seq", id=id_of(fork))
    assert said == ["Pears now", "Done."]
    assert column("SELECT count(*) FROM usage_calls WHERE session_id = :id", id=id_of(fork)) == [1]
    assert id_of(bare_copy) not in column("SELECT id FROM archive_sessions")


def test_a_fork_that_names_its_forgotten_parent_leaves_out_what_it_inherited(archive, tmp_path):
    original = Rollout().prompt("Quince plan").reply("Quince.")
    import_files(original.write(tmp_path))
    forget(archive, original.session_id)

    import_files(original.fork().prompt("Pears now").reply("Done.").write(tmp_path))

    assert tables_that_mention("quince") == set()
    assert "archive_messages" in tables_that_mention("pears")


def test_forgetting_a_fork_keeps_nothing_of_its_original_out(archive, store):
    original = Transcript().prompt("Plan").reply("Planned.")
    fork = original.wait(minutes=1).fork().prompt("Another way")
    store(original, fork)
    forget(archive, fork.session_id)
    store(fork.prompt("And more"))

    second = store(original.fork().prompt("A third way"))

    assert column("SELECT count(*) FROM archive_messages WHERE session_id = :id", id=id_of(second)) == [3]


def test_nothing_names_the_project_or_folder_of_its_last_session_even_once_its_file_grows(archive, store, tmp_path):
    doomed = store(pushed("/home/dev/quince"), worked("/home/dev/pears"))
    import_files(doomed.write(tmp_path / "copy"))
    assert {"projects", "project_roots", "sources"} <= tables_that_mention("quince|acme")

    forget(archive, doomed.session_id)

    assert tables_that_mention("quince|acme") == set()
    assert survey(archive, [tmp_path], retry_now=True)[0] == []
    store(doomed.prompt("More"))
    assert tables_that_mention("quince|acme") == set()
    assert column("SELECT name FROM projects") == ["pears"]


def test_a_project_keeps_its_name_for_its_facts_and_a_folder_for_its_rule(archive, store, configure, run):
    ruled, plain, last = pushed("/home/a/client-work"), pushed("/home/b/quince"), pushed("/home/c/pears")
    store(ruled, plain, last)
    decisions.add(archive, "Releases need a signed tag.", project="shop")
    configure({"projects": {"/home/a/client-work": {"localOnly": True}}})

    for each in (ruled, plain):
        run("forget", each.session_id, "--yes")
    assert column("SELECT root FROM project_roots ORDER BY 1") == ["/home/a/client-work", "/home/c/pears"]

    run("forget", last.session_id, "--yes")
    assert (column("SELECT root FROM project_roots"), column("SELECT name FROM projects")) == ([], ["shop"])


def test_its_eval_cases_are_deleted_wherever_they_were_written(archive, store, run, tmp_path):
    doomed, kept = parser_fix(), parser_fix()
    store(doomed, kept)
    reused = tmp_path / "reused.json"
    for options in ((), ("--golden", tmp_path / "golden"), ("--out", reused)):
        assert run("summarize-eval", "--add-case", doomed.session_id, *options)[0] == 0
    reused.unlink()
    run("summarize-eval", "--add-case", kept.session_id, "--out", reused)

    said = run("forget", doomed.session_id, "--yes")[1]

    assert said.count("Deleted the eval case") == 2
    assert [*(archive.settings.home / "cases").iterdir(), *(tmp_path / "golden").iterdir()] == []
    assert reused.exists()


def test_a_project_or_all_before_a_date_goes_once_the_count_is_agreed_to(store, run, monkeypatch):
    old, new = (datetime.now(UTC) - timedelta(days=days) for days in (40, 1))
    parent = worked("/srv/shop", start=old)
    child = parent.subagent("Look").shell("ls")
    store(parent, child, worked("/srv/shop", start=new), worked("/srv/blog", start=old), worked("/srv/blog", start=new))
    cut = (old + timedelta(days=5)).date()

    for answer in ("", "n\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        code, _, said = run("forget", "--before", cut)
        assert (code, "has 2 sessions last active before" in said) == (1, True)
    assert column("SELECT count(*) FROM archive_sessions") == [5]

    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "Forgot 1 session with 1 subagent" in run("forget", "--project", "shop", "--before", cut)[1]
    assert len(json.loads(run("forget", "--project", "blog", "--yes", "--json")[1])["sessions"]) == 2
    assert column("SELECT name FROM projects JOIN archive_sessions ON project_id = projects.id") == ["shop"]
    assert run("forget", "--before", cut, "--yes")[0] == 3


@pytest.mark.parametrize("words", [(), ("abc", "--project", "shop"), ("--before", "soon"), ("--project", "")])
def test_an_unclear_choice_forgets_nothing(store, run, words):
    store(worked("/srv/shop"))
    assert run("forget", *words, "--yes")[0] in (1, 2)
    assert column("SELECT count(*) FROM archive_sessions") == [1]
