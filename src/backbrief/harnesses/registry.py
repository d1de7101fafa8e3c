"""The known harnesses: those built in, and any that another package adds through an entry point."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

from backbrief.harnesses.base import Harness
from backbrief.harnesses.files import Sample
from backbrief.schemas.errors import ConfigError

ENTRY_POINT_GROUP = "backbrief.harnesses"

# Modules of this package, each with a `HARNESS`.
BUILT_IN: tuple[str, ...] = (
    "claude_code",
    "codex",
    "atif",
    "amp",
    "copilot_cli",
    "kimi",
    "opencode",
    "hermes",
    "zen_agent",
    "pi",
    "gemini_cli",
    "cursor",
    "droid",
    "openclaw",
)
# Asked first, and about the first line alone: they own most files, and a full sample would parse a short one twice.
_AT_A_GLANCE = ("claude-code", "codex")
_GLANCE_LINES = 1


@cache
def all_harnesses() -> dict[str, Harness]:
    found: list[Harness] = [import_module(f"backbrief.harnesses.{name}").HARNESS for name in BUILT_IN]
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        harness = entry_point.load()
        if not isinstance(harness, Harness):
            raise ConfigError(f"The entry point {entry_point.value} is not a Harness. Mend or remove its package.")
        found.append(harness)
    return {harness.name: harness for harness in found}


def recognise(path: Path) -> Harness | None:
    glance = Sample(path, _GLANCE_LINES)
    for harness in map(all_harnesses().get, _AT_A_GLANCE):
        if harness and harness.recognises(glance):
            return harness
    sample = Sample(path)
    return next((harness for harness in all_harnesses().values() if harness.recognises(sample)), None)
