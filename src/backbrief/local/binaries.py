"""Finds the programs of Postgres and Valkey: downloaded once for all homes or, offline, those of the machine."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import platformdirs

from backbrief.schemas.errors import UnavailableError

_POSTGRES_MAJOR = 18
_OLDEST_POSTGRES = 15
_OLDEST_REDIS = (6, 2)
_PACKAGES = (f"postgresql={_POSTGRES_MAJOR}", "pgvector", "valkey-server")
_DOWNLOAD_SECONDS = 900
_POSTGRES_ELSEWHERE = (
    "usr/lib/postgresql/*/bin/initdb",
    "usr/pgsql-*/bin/initdb",
    "opt/homebrew/opt/postgresql@*/bin/initdb",
    "usr/local/opt/postgresql@*/bin/initdb",
)


def servers_folder() -> Path:
    if named := os.environ.get("BACKBRIEF_SERVERS"):
        return Path(named).expanduser().absolute()
    # Root runs Postgres as another user, who cannot enter /root.
    return Path("/var/cache/backbrief") if os.geteuid() == 0 else platformdirs.user_cache_path("backbrief")


class Binaries:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._prefix = servers_folder() / f"servers-{_POSTGRES_MAJOR}"

    def postgres(self, major: int | None) -> Path:
        """The `bin` folder. A cluster that exists opens only under the major version that made it."""
        if major in {None, _POSTGRES_MAJOR} and not self._download_problem:
            return self._prefix / "bin"
        found = {_version(folder / "postgres")[0]: folder for folder in _postgres_folders()}
        if (wanted := major or max([_OLDEST_POSTGRES, *found])) in found:
            return found[wanted]
        if major not in {None, _POSTGRES_MAJOR}:
            raise UnavailableError(
                f"This archive was made by Postgres {major}, and no other major version can open it. "
                f"Install Postgres {major}, with its `initdb` on PATH."
            )
        raise self._missing(f"Postgres {major or f'{_OLDEST_POSTGRES} or later'}", "DATABASE_URL")

    def redis(self) -> Path:
        if not self._download_problem:
            return self._prefix / "bin" / "valkey-server"
        for name in ("valkey-server", "redis-server"):
            if (path := shutil.which(name)) and _version(Path(path)) >= _OLDEST_REDIS:
                return Path(path)
        raise self._missing("Valkey or Redis 6.2 or later", "REDIS_URL")

    def _missing(self, what: str, variable: str) -> UnavailableError:
        return UnavailableError(
            f"Cannot download the servers into {self._prefix} ({self._download_problem}). "
            f"Try again when online, install {what}, or set {variable}."
        )

    @cached_property
    def _download_problem(self) -> str | None:
        try:
            self._download_once()
        except subprocess.CalledProcessError as error:
            problem = " ".join(error.stderr.split())[-300:] or f"exit code {error.returncode}"
        except subprocess.TimeoutExpired:
            problem = f"not done after {_DOWNLOAD_SECONDS} s"
        except OSError as error:
            problem = f"{error.strerror}; BACKBRIEF_SERVERS names another folder"
        else:
            return None
        self._tell("The download failed. Looking for servers installed on this machine.")
        return problem

    def _is_downloaded(self) -> bool:
        # The prefix is written into the binaries, so a folder that has moved counts as empty.
        marker = self._prefix / "installed"
        return marker.exists() and marker.read_bytes() == bytes(self._prefix)

    def _download_once(self) -> None:
        if self._is_downloaded():
            return
        for folder in reversed([folder for folder in self._prefix.parents if not folder.exists()]):
            _make_readable_folder(folder)
        with self._prefix.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self._is_downloaded():
                return
            self._tell(f"Downloading Postgres and Valkey from conda-forge into {self._prefix} (once) ...")
            shutil.rmtree(self._prefix, ignore_errors=True)
            _make_readable_folder(self._prefix)
            command = [sys.executable, "-P", "-m", "backbrief.local.download", str(self._prefix), *_PACKAGES]
            subprocess.run(command, check=True, capture_output=True, text=True, umask=0o022, timeout=_DOWNLOAD_SECONDS)
            (self._prefix / "installed").write_bytes(bytes(self._prefix))


def _make_readable_folder(folder: Path) -> None:
    """Makes a folder that the user who runs Postgres can enter, whatever the umask."""
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)


def _postgres_folders() -> Iterator[Path]:
    """Lists the machine's own Postgres `bin` folders, the preferred one last."""
    for pattern in _POSTGRES_ELSEWHERE:
        yield from (initdb.parent for initdb in Path("/").glob(pattern))
    if initdb := shutil.which("initdb"):
        yield Path(initdb).resolve().parent


def _version(program: Path) -> tuple[int, int]:
    try:
        output = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    except OSError:
        return 0, 0
    match = re.search(r"(\d+)\.(\d+)", output)
    return (int(match[1]), int(match[2])) if match else (0, 0)
