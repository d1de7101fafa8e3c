"""Keeps tests away from the developer's transcripts, keys and agent programs."""

import os
import shutil
import sys
from pathlib import Path

_TOOLS = ("sh", "bash", "env", "git", "cat", "echo", "printf", "sleep", "true", "false", "ls", "make", "uname")
_KEPT = ("LANG", "LC_ALL", "TMPDIR", "PYTEST_CURRENT_TEST", "COVERAGE_PROCESS_START")
_FOR_DOWNLOADS = ("SSL_CERT_", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "HF_HUB_", "HTTPS_PROXY", "NO_PROXY")


def link_tools(folder):
    """A folder to be the whole PATH. Any system folder might also hold an agent's program."""
    for name in _TOOLS:
        if path := shutil.which(name, path=os.defpath) or shutil.which(name):
            (folder / name).symlink_to(path)
    (folder / "backbrief").symlink_to(Path(sys.executable).with_name("backbrief"))
    for name in ("python", "python3"):
        # Through a link from elsewhere, Python would not find its virtual environment.
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (folder / name).chmod(0o755)
    return folder


def allowed_variables(environment, *, downloads=False):
    kept = {
        name: value
        for name, value in environment.items()
        if name in _KEPT or (downloads and name.upper().startswith(_FOR_DOWNLOADS))
    }
    return kept | ({"TEST_MAY_DOWNLOAD": "1"} if downloads else {})
