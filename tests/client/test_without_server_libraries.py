"""A laptop whose Python lacks the server's libraries."""

import json
import subprocess
import sysconfig
import venv
from functools import partial
from pathlib import Path

import pytest

from backbrief.schemas.job import JobKind
from tests.support.archive import column, id_of, parser_fix, run_owed
from tests.support.cli import environment, wait_until
from tests.support.hooks import fire, session_end

SERVER_LIBRARIES = (
    *("celery", "kombu", "redis", "flower", "sqlalchemy", "alembic", "psycopg"),
    *("fastapi", "starlette", "uvicorn", "rattler", "prometheus_client"),
)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An environment of its own, since the hook ignores PYTHONPATH and could not be held back through that."""
    venv.create(folder := tmp_path_factory.mktemp("venv"), symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if package.name not in SERVER_LIBRARIES:
            (packages / package.name).symlink_to(package)
    return str(folder / "bin" / "python")


def run_on(python, *arguments, env=None):
    command = [python, "-P", "-m", "backbrief", *map(str, arguments)]
    return subprocess.run(command, env=environment(env), capture_output=True, text=True, check=False)


def test_it_pushes_installs_hooks_delivers_a_session_end_and_reads(python, laptop, api, tmp_path, monkeypatch):
    variables = laptop.env | {"BACKBRIEF_READ_TOKEN": api.token("read")}

    def output(*arguments):
        result = run_on(python, *arguments, env=variables)
        assert result.returncode == 0, result.stderr
        return result.stdout

    pushed, ended = parser_fix(), parser_fix()
    pushed.write(laptop.folder)
    assert json.loads(output("push", "--json"))["sessions_new"] == 1

    output("hooks", "install", "--context", "--settings", settings := tmp_path / "settings.json")
    with monkeypatch.context() as patch:
        patch.setenv("BACKBRIEF_HOME", str(laptop.home))
        patch.setattr("sys.executable", python)
        fire(session_end(ended, ended.write(tmp_path)), env=variables)
    assert column("SELECT subject FROM jobs WHERE kind = 'ended'") == [str(id_of(ended))]

    run_owed(JobKind.CARD)
    assert {each["id"] for each in json.loads(output("sessions", "--json"))} == {str(id_of(pushed)), str(id_of(ended))}
    assert "pytest" in output("card", id_of(pushed))

    [start] = json.loads(settings.read_text())["hooks"]["SessionStart"]
    command = start["hooks"][0]["command"]
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "new", "cwd": pushed.cwd})
    assert python in command
    brief = partial(subprocess.check_output, command, shell=True, input=event, text=True, env=environment(variables))
    # On a busy machine the hook gives up in silence.
    assert "Fix the date parser" in wait_until(brief, 60)


def test_a_fault_of_the_disk_is_told_in_words(python, tmp_path):
    (tmp_path / "file").touch()
    result = run_on(python, "skill", "install", "--into", tmp_path / "file" / "below")
    assert (result.returncode, result.stderr[:7], "Not a directory" in result.stderr) == (1, "Error: ", True)


def test_a_command_of_the_server_names_the_library_that_it_lacks(python):
    result = run_on(python, "web")
    assert result.returncode == 1
    assert result.stderr.startswith("Error: This command needs uvicorn, which is not installed")
