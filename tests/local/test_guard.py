import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from backbrief.settings import load_settings
from tests.support import guard


def test_a_test_has_a_scratch_home_and_no_sources(tmp_path_factory):
    settings = load_settings()
    assert Path.home().is_relative_to(tmp_path_factory.getbasetemp())
    assert settings.home.is_relative_to(Path.home())
    assert settings.config.sources == []


def test_no_agent_program_is_on_the_path(tmp_path_factory):
    assert Path(os.environ["PATH"]).is_relative_to(tmp_path_factory.getbasetemp())
    assert not any(map(shutil.which, ["claude", "codex", "gemini", "opencode", "ollama"]))


def test_the_environment_holds_no_key_and_no_agent_variable():
    assert not {"OPENAI_API_KEY", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_DATA_HOME", "DATABASE_URL"} & set(os.environ)


def test_keys_and_agent_variables_given_to_pytest_do_not_reach_a_test(tmp_path):
    planted = dict.fromkeys(["OPENAI_API_KEY", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_DATA_HOME", "DATABASE_URL"], "x")
    inner = f"{__file__}::{test_the_environment_holds_no_key_and_no_agent_variable.__name__}"
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={tmp_path}", inner]
    result = subprocess.run(command, env=os.environ | planted, capture_output=True, text=True, check=False)
    assert "1 passed" in result.stdout


def test_only_downloads_get_certificates_and_hub_settings_and_never_a_token():
    outer = {"HF_HUB_DISABLE_XET": "1", "SSL_CERT_FILE": "ca.pem", "HF_TOKEN": "secret"}
    assert guard.allowed_variables(outer) == {}
    assert set(outer) - set(guard.allowed_variables(outer, downloads=True)) == {"HF_TOKEN"}


def test_an_address_outside_loopback_is_refused():
    # A closed socket and a numeric-only look-up: even with the guard broken, nothing would leave this process.
    with socket.socket() as closed:
        pass
    for connect in (closed.connect, closed.connect_ex):
        with pytest.raises(RuntimeError, match="tried to reach"):
            connect(("192.0.2.1", 80))
    with pytest.raises(RuntimeError, match="tried to reach"):
        socket.getaddrinfo("provider.invalid", 443, flags=socket.AI_NUMERICHOST)


def test_a_python_subprocess_is_held_to_loopback_too():
    code = "import socket; socket.getaddrinfo('provider.invalid', 443, flags=socket.AI_NUMERICHOST)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "tried to reach provider.invalid" in result.stderr


def test_loopback_is_allowed():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        assert client.getpeername() == server.getsockname()


def test_configure_merges_into_the_scratch_config(configure):
    configure({"summaries": {"minSteps": 1}})
    configure({"summaries": {"maxPerRun": 2}})
    config = load_settings().config
    assert (config.sources, config.summaries.min_steps, config.summaries.max_per_run) == ([], 1, 2)
