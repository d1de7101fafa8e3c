"""The Pi coding agent."""

import os
from collections.abc import Iterator
from pathlib import Path

from backbrief.harnesses.base import Harness
from backbrief.harnesses.files import Sample
from backbrief.harnesses.pi.entries import read
from backbrief.harnesses.pi.signs import has_entries, is_openclaws


def _usual_places() -> Iterator[Path]:
    yield Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser() / "sessions"
    if folder := os.environ.get("PI_CODING_AGENT_SESSION_DIR"):
        yield Path(folder).expanduser()


def _recognises(sample: Sample) -> bool:
    return has_entries(sample) and not is_openclaws(sample)


HARNESS = Harness(name="pi", version=3, usual_places=_usual_places, recognises=_recognises, read=read)
