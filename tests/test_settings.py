import pytest

from backbrief.schemas.errors import ConfigError
from backbrief.settings import load_settings
from tests.support.cli import backbrief


def test_a_file_saved_on_windows_loads_as_a_clean_one():
    load_settings().config_path.write_bytes(b'\xef\xbb\xbf\r\n{"summaries":\r\n {"quietMinutes": 0.5}}\r\n')

    assert load_settings().config.summaries.quiet_minutes == 0.5


def test_another_programs_keys_are_ignored_with_a_notice(tmp_path):
    (tmp_path / "secondbrain.json").write_text('{"vault": "notes", "sources": [], "summaries": {"chain": []}}')

    result = backbrief("--config", tmp_path / "secondbrain.json", "providers", "list")

    assert "ignoring these keys" in result.stderr
    assert "vault" in result.stderr


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('{"summaries": {"minStep": 2}}', "summaries.minStep: unknown key"),
        ('{"Projects": {}}', "Projects: unknown key"),
        ('{"summaries": {"maxPerRun": 0}}', "summaries.maxPerRun"),
        ('{"ticketPatterns": ["("]}', "not a regular expression"),
        ('{"sources": [],}', "line 1"),
        ("[]", "one JSON object"),
    ],
)
def test_a_bad_config_is_an_error_that_names_the_cause(content, named):
    load_settings().config_path.write_text(content)

    with pytest.raises(ConfigError, match=named):
        load_settings()


@pytest.mark.parametrize(
    ("glob", "covered"),
    [("Shop", True), ("sh*", True), ("/srv/work", True), ("/srv/work/*", True), ("/srv/wor", False), ("api", False)],
)
def test_a_project_rule_goes_by_name_or_by_a_folder_at_or_above_it(configure, glob, covered):
    configure({"projects": {glob: {"localOnly": True}}})

    assert load_settings().config.rule_for("shop", "/srv/work/shop/api").local_only is covered


def test_a_project_rule_holds_however_an_accent_is_encoded(configure):
    configure({"projects": {"caf\u00e9": {"localOnly": True}}})

    assert load_settings().config.rule_for("cafe\u0301").local_only


@pytest.mark.parametrize("mid_save", [lambda path: path.write_text(""), lambda path: path.unlink()])
def test_a_running_process_keeps_its_rules_while_an_editor_saves_the_file(configure, mid_save):
    configure({"projects": {"shop": {"exclude": True}}})
    path = load_settings().config_path

    mid_save(path)
    assert load_settings().config.rule_for("shop").exclude

    path.write_text("{}")
    assert not load_settings().config.rule_for("shop").exclude


def test_bad_usage_exits_1_since_2_means_not_found():
    assert backbrief("sessions", "--since", "yesterday").returncode == 1
