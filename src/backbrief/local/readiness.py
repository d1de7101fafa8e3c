"""How a role tells `up` that it is ready: it creates the file that its environment names."""

import os
from pathlib import Path

READY_VARIABLE = "BACKBRIEF_READY_FILE"


def announce_ready(**_signal_arguments: object) -> None:
    if path := os.environ.get(READY_VARIABLE):
        Path(path).touch()
