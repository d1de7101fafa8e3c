"""Installs Postgres and Valkey from conda-forge. A process of its own, so that the solver's memory goes back."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def _download(prefix: Path, packages: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=prefix) as cache:
        records = await solve(
            ["conda-forge"], packages, gateway=Gateway(Path(cache, "index")), virtual_packages=VirtualPackage.detect()
        )
        await install(records, prefix, cache_dir=Path(cache, "packages"), show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(_download(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors share no base class
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
