"""The log of a process that has no terminal."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from backbrief.local.home import log_path, prepare_home

_LOG_BYTES = 200_000


def log_to_file(home: Path, name: str) -> None:
    prepare_home(home)
    handler = RotatingFileHandler(log_path(home, name), maxBytes=_LOG_BYTES, backupCount=1, delay=True)
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(message)s")
