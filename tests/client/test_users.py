import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from backbrief.auth.tokens import create_token, rotate_token
from backbrief.context import open_archive
from backbrief.ingest.scan import scan_job
from backbrief.schemas.api import Scope
from tests.support.archive import column, import_files, rows
from tests.support.claude_code import Transcript
from tests.support.git import Repo, code


def asked(request):
    return Transcript(start=datetime.now(UTC) - timedelta(hours=1)).prompt(request).reply("Done.")


def users(run, *options):
    return {each["request"] or "": each["user"] for each in json.loads(run("sessions", "--json", *options)[1])}


def name_in_git(name):
    (Path.home() / ".gitconfig").write_text(f"[user]\n\tname = {name}\n")


def test_a_push_names_its_user_and_the_token_keeps_to_that_one(archive, laptop, desktop):
    def push(machine):
        asked("one").write(machine.folder)
        machine.push()
        return column("SELECT user_name FROM archive_sessions WHERE host = :host", host=machine.folder.parent.name)

    assert push(laptop) == [None]
    name_in_git("by-git")
    assert push(laptop) == ["by-git"] * 2
    laptop.configure(user="another")
    laptop.token = rotate_token(archive, "laptop")
    assert push(laptop) == ["by-git"] * 3
    desktop.configure(user="by-config")
    assert push(desktop) == ["by-config"]
    desktop.token = create_token(archive, "tied", Scope.PUSH, "desktop", "by-token")
    assert sorted(push(desktop)) == ["by-config", "by-token"]


def test_watched_sessions_are_this_users_and_a_copy_is_its_commits_authors(archive, run, configure, tmp_path):
    name_in_git("Owner")
    repo = Repo(tmp_path / "orchard")
    repo.author = "Colleague"
    copy = repo.session("copied").create("prune.py", code("prune"))
    repo.commit_in(copy, "Cut back the pears", {"prune.py": code("prune")})
    configure({"sources": [tmp_path / "own"]})
    files = [copy.write(tmp_path / "copies"), asked("stray").write(tmp_path / "copies")]
    assert run("import", *files, asked("own").write(tmp_path / "own"))[0] == 0
    assert users(run) == {"own": "Owner", "copied": None, "stray": None}
    revisions = rows("SELECT id, revision FROM archive_sessions ORDER BY id")

    assert run("link", repo.folder)[0] == 0

    assert users(run) == {"own": "Owner", "copied": "Colleague", "stray": None}
    assert rows("SELECT id, revision FROM archive_sessions ORDER BY id") == revisions
    assert users(run, "--user", "COLLEAGUE") == {"copied": "Colleague"}
    assert "The users are Colleague, Owner." in run("sessions", "--user", "nobody")[2]
    listed = run("sessions", "--split", "user")[1]
    assert listed.index("Colleague") < listed.index("Owner") < listed.index("stray")
    for options, keys in {"": {"Colleague", "Owner", "(no user)"}, "--user owner": {"Owner"}}.items():
        report = json.loads(run("usage", "--split", "user", "--json", *options.split())[1])
        assert {share["key"] for share in report["shares"]} == keys
    split = run("digest", "--since", "7d", "--split", "user")[1]
    assert (
        split.index("**Colleague · ")
        < split.index("Cut back the pears")
        < split.index("**Owner · ")
        < split.index("- own")
    )
    assert "Cut back the pears" not in run("digest", "--since", "7d", "--user", "Owner")[1]


def test_a_scan_names_the_user_of_sessions_that_were_stored_without_one(archive, run, configure, tmp_path):
    import_files(asked("earlier").write(tmp_path))
    configure({"sources": [tmp_path], "user": " The  Owner "})
    scan_job(open_archive(), None)
    assert users(run) == {"earlier": "The Owner"}
