"""The data folder, as `up` lays it out."""

import os
from pathlib import Path

from backbrief.local.addresses import socket_root


def run_folder(home: Path) -> Path:
    return home / "run"


def log_folder(home: Path) -> Path:
    return home / "logs"


def log_path(home: Path, name: str) -> Path:
    return log_folder(home) / f"{name}.log"


def prepare_home(home: Path) -> None:
    """Makes the home's folders private: that is all that guards the archive, the sockets and Flower's password."""
    for folder in (home, run_folder(home), log_folder(home)):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A folder with the sticky bit, such as /tmp, is everybody's. The folders inside are private all the same.
    if home.stat().st_uid == os.geteuid() and not home.stat().st_mode & 0o1000:
        home.chmod(0o700)


def link_sockets(home: Path) -> None:
    root = socket_root(home)
    if root != home.resolve() and not root.is_symlink():
        root.symlink_to(home.resolve())


def unlink_sockets(home: Path) -> None:
    if (root := socket_root(home)).is_symlink():
        root.unlink(missing_ok=True)
