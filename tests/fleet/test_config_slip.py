import json

from backbrief.settings import load_settings
from tests.support.archive import column, import_files, parser_fix
from tests.support.cli import backbrief, wait_until


def test_a_running_fleet_keeps_its_rules_through_a_slip_and_status_says_so(archive, fleet, configure, tmp_path):
    rules = {"diary": {"exclude": True}, "clinets": {"localOnly": True}}
    configure({"projects": rules, "fleet": {"scanSeconds": 1, "sweepSeconds": 1}})
    configure({"sources": [tmp_path, tmp_path / "transcirpts"]})
    import_files(parser_fix(cwd="/srv/diary").write(tmp_path))
    printed = fleet.up().stdout
    assert "diary (exclude) covers 1 session" in printed
    assert "clinets (localOnly) covers no session" in printed
    assert "transcirpts, an entry of `sources`" in printed

    path = load_settings().config_path
    good = path.read_text()
    path.write_text(good.replace('"projects"', '"project"'))
    for folder in ("/srv/diary", "/srv/orchard"):
        parser_fix(cwd=folder).write(tmp_path)

    def status():
        return json.loads(backbrief("status", "--json").stdout)

    wait_until(lambda: status()["rules"][0]["sessions"] == 2 and status()["sessions"], timeout=120)
    assert any('Did you mean "projects"' in problem for problem in status()["problems"])
    assert backbrief("status").returncode == 1
    path.write_text(good)
    assert column("SELECT cwd FROM archive_sessions") == ["/srv/orchard"]
    wait_until(lambda: status()["healthy"])
