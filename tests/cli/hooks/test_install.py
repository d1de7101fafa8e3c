import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from backbrief.client.hook_settings import hook_command, install, uninstall
from backbrief.schemas.errors import BackbriefError
from backbrief.settings import load_settings
from tests.support.cli import backbrief

THEIRS = {"hooks": [{"type": "command", "command": "say 'done ] }'"}]}
SETTINGS = {"model": "opus", "hooks": {"Stop": [THEIRS], "SessionEnd": [THEIRS]}, "env": {"GREETING": "héllo"}}
FILES = {
    "indented": json.dumps(SETTINGS, indent=4, ensure_ascii=False) + "\n",
    "compact": json.dumps(SETTINGS, separators=(",", ":")),
    "windows": "\ufeff" + json.dumps(SETTINGS, indent="\t").replace("\n", "\r\n"),
    "no hooks": '\n{ "limit" : 1.50 }\n\n',
    "empty": "{}",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "settings.json"


def commands(path):
    hooks = json.loads(path.read_bytes()).get("hooks", {})
    return {event: [hook["command"] for group in groups for hook in group["hooks"]] for event, groups in hooks.items()}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_installing_keeps_what_is_there_and_uninstalling_gives_back_every_byte(path, text):
    path.write_bytes(text.encode())
    before, ours = commands(path), hook_command(load_settings())

    assert install(load_settings(), path, ["tool_use"])["changed"]
    always = {"SessionStart": [ours], "SessionEnd": [*before.get("SessionEnd", ()), ours]}
    assert commands(path) == before | always | {"PostToolUse": [ours], "PostToolUseFailure": [ours]}
    installed = path.read_bytes()
    assert not install(load_settings(), path, ["tool_use"])["changed"]
    assert path.read_bytes() == installed

    assert install(load_settings(), path)["removed"] == ["PostToolUse", "PostToolUseFailure"]
    assert commands(path) == before | always
    assert uninstall(path)["changed"]
    assert path.read_bytes() == text.encode()


def test_a_hook_that_was_put_beside_ours_stays(path):
    install(load_settings(), path)
    document = json.loads(path.read_text())
    document["hooks"]["SessionEnd"][0]["hooks"] += THEIRS["hooks"]
    path.write_text(json.dumps(document))
    uninstall(path)
    assert json.loads(path.read_text()) == {"hooks": {"SessionEnd": [THEIRS]}}


def test_a_link_and_the_files_mode_are_kept(path, tmp_path):
    real = tmp_path / "dotfiles.json"
    real.write_text("{}")
    real.chmod(0o640)
    path.symlink_to(real)
    install(load_settings(), path)
    assert path.is_symlink()
    assert (list(commands(real)), real.stat().st_mode & 0o777) == (["SessionStart", "SessionEnd"], 0o640)
    assert set(tmp_path.iterdir()) == {path, real}


@pytest.mark.parametrize(
    "data", [b'{"a": 1,}', b"[]", b'{"hooks": []}', b'{"hooks": {"SessionEnd": {}}}', b"\xff\xfe{"]
)
def test_a_file_that_cannot_be_understood_is_left_alone(path, data):
    path.write_bytes(data)
    with pytest.raises(BackbriefError, match="left alone"):
        install(load_settings(), path)
    assert path.read_bytes() == data


def test_the_command_carries_the_home_and_the_config_and_no_secret(tmp_path):
    home, config, folder = tmp_path / "my 'home' $X", tmp_path / "a config.json", tmp_path / "claude"
    config.write_text("{}")
    secrets = {"BACKBRIEF_TOKEN": "hunter2-token", "DATABASE_URL": "postgresql://u:hunter2@127.0.0.1/db"}
    env = {"BACKBRIEF_HOME": home, "CLAUDE_CONFIG_DIR": folder, **secrets}
    assert backbrief("--config", config, "hooks", "install", env=env).returncode == 0
    [command] = commands(folder / "settings.json")["SessionEnd"]
    assert shlex.split(command)[:3] == [f"BACKBRIEF_HOME={home}", f"BACKBRIEF_CONFIG={config}", "REDIS_URL="]
    assert "hunter2" not in command


def test_uninstalling_makes_no_file_and_looks_in_the_home_by_default():
    result = json.loads(backbrief("hooks", "uninstall", "--json").stdout)
    assert (result["settings"], result["changed"]) == (str(Path.home() / ".claude" / "settings.json"), False)
    assert not (Path.home() / ".claude").exists()


def test_the_hook_is_silent_once_its_python_is_gone():
    command = hook_command(load_settings()).replace(sys.executable, "/no/such/python")
    result = subprocess.run(command, shell=True, capture_output=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
