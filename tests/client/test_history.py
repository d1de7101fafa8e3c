import json

import pytest

from backbrief.commits.linking import link_pending
from tests.support.archive import column, rows
from tests.support.cli import backbrief
from tests.support.git import Repo, code

PRUNE = code("prune")


@pytest.fixture
def repo(laptop, tmp_path):
    """A clone on the laptop, with a commit that a session there wrote and one that none did."""
    repo = Repo(tmp_path / "orchard")
    repo.session("Add pruning").create("prune.py", PRUNE).write(laptop.folder)
    repo.commit("Prune", {"prune.py": PRUNE})
    repo.commit("Water\n\nA body that stays here.", {"water.py": code("sprinkle")})
    return repo


@pytest.fixture
def there(laptop, run):
    """Runs a command on the laptop."""
    variables = {name: str(value) for name, value in laptop.env.items() if value}
    return lambda *arguments: run(*arguments, **variables)


def updates(wire):
    return [upload["update"] for upload in wire.uploads if "update" in upload]


def test_push_sends_each_commit_once_and_none_of_its_code(archive, repo, there, wire):
    assert json.loads(there("push", "--json")[1])["commits"] == 3
    assert "sprinkle" not in json.dumps(wire.uploads)
    assert "stays here" not in json.dumps(wire.uploads)
    link_pending(archive)
    assert column("SELECT subject FROM commits JOIN commit_links USING (sha)") == ["Prune"]

    wire.uploads.clear()
    there("push")
    assert updates(wire) == []
    repo.commit("Graft")
    assert "Sent 1 new commit" in there("push")[1]
    assert [[each["subject"] for each in update["commits"]] for update in updates(wire)] == [["Graft"]]


def test_an_archive_of_an_earlier_version_gets_the_sessions_and_later_the_commits(repo, there, wire):
    wire.answer = lambda upload: 404 if "update" in upload else None
    status, _, err = there("push")
    assert (status or 0, column("SELECT count(*) FROM archive_sessions")) == (0, [1]), err
    assert "upgrade it" in there("link", repo.folder)[2]
    wire.answer = lambda _upload: None
    there("push")
    assert column("SELECT count(*) FROM commits") == [3]


def test_a_restored_archive_is_sent_the_commits_again(repo, there):
    there("push")
    rows("TRUNCATE commits, push_senders CASCADE")
    there("push")
    assert column("SELECT count(*) FROM commits") == [3]


@pytest.mark.parametrize("where", ["laptop", "archive"])
def test_an_excluded_repository_is_kept_out_by_either_side(where, repo, laptop, wire, configure):
    rule = {"projects": {"orchard": {"exclude": True}}}
    laptop.configure(**rule) if where == "laptop" else configure(rule)
    # As processes of their own: in this one, the archive would read the laptop's config.
    assert backbrief("push", env=laptop.env).returncode == 0
    assert "excludes" in backbrief("link", repo.folder, env=laptop.env).stderr
    assert column("SELECT count(*) FROM commits") == [0]
    assert where == "archive" or updates(wire) == []


def test_link_sends_a_clone_that_has_no_session_and_later_pushes_keep_it_current(laptop, there, tmp_path):
    repo = Repo(tmp_path / "vineyard")
    assert "Sent 1 new commit of vineyard" in there("link", repo.folder)[1]
    repo.commit("Trellis")
    there("push")
    assert column("SELECT subject FROM commits ORDER BY authored_at") == ["Start", "Trellis"]
