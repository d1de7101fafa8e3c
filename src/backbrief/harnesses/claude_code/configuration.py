"""Stamps the instruction files, skills and settings that Claude Code reads when it starts in a folder."""

import json
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from backbrief.core.stamps import stamp_of
from backbrief.harnesses.claude_code.layout import config_folder
from backbrief.harnesses.values import as_record

_IN_FOLDER = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".mcp.json")
_IN_CONFIG = ("CLAUDE.md", "settings.json", "settings.local.json")
_TREES = ("rules/**/*.md", "skills/*/SKILL.md", "agents/**/*.md", "commands/**/*.md", "output-styles/*.md")
_IMPORT = re.compile(r"(?<!\S)@([~\w./-]{0,300}\w)")
_IMPORT_DEPTH = 5
_MOST_FILES = 5_000
_MOST_CHARS = 1 << 20


def config_stamp(cwd: Path) -> str:
    """Stamps the files' names and texts but not their folders, so that two worktrees alike have one stamp."""
    named = list(_config_files(config_folder()))
    for folder in reversed((cwd, *cwd.parents)):
        named += [(name, folder / name) for name in _IN_FOLDER]
        named += _config_files(folder / ".claude")
    seen: set[str] = set()
    return stamp_of(islice((part for name, path in named for part in _parts(name, path, seen, 0)), 2 * _MOST_FILES))


def _config_files(folder: Path) -> Iterator[tuple[str, Path]]:
    yield from ((name, folder / name) for name in _IN_CONFIG)
    for pattern in _TREES:
        yield from ((path.relative_to(folder).as_posix(), path) for path in sorted(folder.glob(pattern)))


def _parts(name: str, path: Path, seen: set[str], depth: int) -> Iterator[str]:
    try:
        if not path.is_file() or (real := os.path.realpath(path)) in seen:
            return
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MOST_CHARS)
    except OSError:  # Claude Code could not read it either
        return
    seen.add(real)
    if path.suffix == ".json":
        text = _settings(name, text)
    if text.strip():
        yield from (name, text)
    for imported in _IMPORT.findall(text) if depth < _IMPORT_DEPTH and path.suffix != ".json" else ():
        yield from _parts(imported, path.parent / os.path.expanduser(imported), seen, depth + 1)  # noqa: PTH111 - never raises


def _settings(name: str, text: str) -> str:
    """A settings file without what Claude Code writes there itself, which would make every stamp differ."""
    try:
        settings = as_record(json.loads(text))
    except (ValueError, RecursionError):
        return text
    settings.pop("feedbackSurveyState", None)
    if name == "settings.local.json":
        as_record(settings.get("permissions")).pop("allow", None)
    settings = {key: value for key, value in settings.items() if value != {}}
    return json.dumps(settings, sort_keys=True) if settings else ""
