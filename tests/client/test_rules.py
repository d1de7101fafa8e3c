"""Project rules across two machines."""

import json
import re

import pytest
import zstandard

from tests.support.archive import answer, column, parser_fix, summarize
from tests.support.provider import FakeProvider


@pytest.fixture
def providers(archive, configure):
    """A hosted provider, and then a local one."""
    with FakeProvider(answer()) as hosted, FakeProvider(answer()) as local:
        configure({"summaries": {"chain": [hosted.entry(local=False), local.entry()]}})
        yield lambda: tuple(sum(not each.is_correction for each in server.requests) for server in (hosted, local))


def test_an_exclude_added_on_a_laptop_reaches_sessions_that_it_has_pushed_and_since_deleted(laptop, providers, run):
    began_there, went_there = parser_fix(cwd="/srv/bank"), parser_fix().read("/srv/bank/rates.md")
    paths = [each.write(laptop.folder) for each in (began_there, went_there)]
    laptop.push()
    for path in paths:
        path.unlink()

    laptop.configure(projects={"bank": {"exclude": True}})
    laptop.push()

    assert json.loads(run("why", began_there.session_id, "--json")[1])["state"] == "excluded"
    assert (summarize(began_there, force=True).result, providers()) == ("skipped", (0, 0))
    assert (summarize(went_there).result, providers()) == ("ok", (0, 1))


@pytest.mark.parametrize("home", ["/Users/dev", "/net/staff/dev"])
def test_a_tilde_in_the_archives_rule_is_the_laptops_home_too(laptop, providers, configure, monkeypatch, home):
    configure({"projects": {"~/work/*": {"localOnly": True}, "~/diary": {"exclude": True}}})
    at_work, diary = parser_fix(cwd=f"{home}/work/bank"), parser_fix(cwd=f"{home}/diary")
    for each in (at_work, diary):
        each.write(laptop.folder)
    with monkeypatch.context() as on_the_laptop:
        on_the_laptop.setattr("backbrief.harnesses.sources.with_tilde", lambda folder: folder.replace(home, "~"))
        laptop.push()

    assert column("SELECT cwd FROM archive_sessions") == [at_work.cwd]
    assert (summarize(at_work).result, providers()) == ("ok", (0, 1))


def test_the_archive_finds_the_places_that_an_earlier_client_does_not_send(laptop, providers, configure, wire, api):
    configure({"projects": {"bank": {"localOnly": True}}})
    transcript = parser_fix().read("/srv/bank/rates.md")
    transcript.write(laptop.folder)
    wire.answer = lambda upload: 400 if "worked_in" in upload.get("batch", {}) else None
    laptop.push()
    [upload] = [each for each in wire.uploads if "batch" in each]
    del upload["batch"]["worked_in"], upload["batch"]["began_in"]

    body, headers = zstandard.compress(json.dumps(upload).encode()), {"Content-Encoding": "zstd"}
    assert api.request("POST", "/api/push/batches", "admin", headers, content=body).status_code == 200

    assert (summarize(transcript).result, providers()) == ("ok", (0, 1))


def test_a_damaged_file_does_not_give_away_the_name_of_an_excluded_project(laptop, wire):
    laptop.configure(projects={"bank": {"exclude": True}})
    path = parser_fix(cwd="/srv/bank").write(laptop.folder)
    path.write_bytes(path.read_bytes()[:30])

    assert [each.was_read for each in laptop.push()] == [True]
    assert "bank" not in json.dumps(wire.uploads)


def test_status_on_a_laptop_names_a_rule_of_its_own_that_covers_nothing(laptop, run):
    laptop.configure(projects={"bank": {"exclude": True}, "orchard": {"localOnly": True}, "dairy": {"exclude": True}})
    for folder in ("/srv/bank", "/srv/orchard", "/srv/diary"):
        parser_fix(cwd=folder).write(laptop.folder)
    laptop.push()

    notices = run("status", **{name: str(value) for name, value in laptop.env.items() if value})[2]

    assert re.findall(r"rule (\w+) covers no session", notices) == ["dairy"]
