"""Puts Backbrief's hooks into Claude Code's settings, and takes them out again."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from backbrief.client.hook_events import HOOKS
from backbrief.core.atomic_write import replacing
from backbrief.core.json_edits import appended, removed
from backbrief.harnesses.claude_code.layout import config_folder
from backbrief.harnesses.values import as_record, as_text
from backbrief.schemas.errors import BackbriefError
from backbrief.settings import CONFIG_NAME, Settings

_ENTRY = "-m backbrief.cli.hook"
_TIMEOUT_SECONDS = 5


def usual_settings_file() -> Path:
    return config_folder() / "settings.json"


def install(settings: Settings, path: Path, options: Collection[str] = ()) -> dict[str, Any]:
    """Leaves the file with exactly the hooks that `options` ask for, whatever an earlier install put there."""
    command = hook_command(settings)
    events = [name for name, hook in HOOKS.items() if hook.option is None or hook.option in options]
    briefing = {"SessionStart": hook_command(settings, " --context")} if "context" in options else {}
    return {**_set_hooks(path, dict.fromkeys(events, command) | briefing), "command": command}


def uninstall(path: Path) -> dict[str, Any]:
    return _set_hooks(path, {})


def hook_command(settings: Settings, flags: str = "") -> str:
    """Builds the shell line of a hook, which runs in the environment of whatever project the agent works on.

    So Python is told to ignore that project's modules, and its DATABASE_URL and REDIS_URL are blanked unless the
    archive needs them. An address is never written down: it may hold a password.
    """
    variables = {"BACKBRIEF_HOME": str(settings.home)}
    if settings.config_path != settings.home / CONFIG_NAME:
        variables["BACKBRIEF_CONFIG"] = str(settings.config_path)
    servers = {"DATABASE_URL": settings.database_url, "REDIS_URL": settings.redis_url}
    variables |= {name: "" for name, url in servers.items() if url is None}
    assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    # `|| true` keeps the agent undisturbed even once this Python has been deleted.
    return f"{assignments} {shlex.quote(sys.executable)} -E -P {_ENTRY}{flags} 2>/dev/null || true"


def _set_hooks(path: Path, commands: Mapping[str, str]) -> dict[str, Any]:
    real = Path(os.path.realpath(path.expanduser()))
    text = _read(real)
    before = [(event, command) for event, _, _, command in _ours(_parsed(text))]
    changed = sorted(before) != sorted(commands.items())
    if changed:
        for _ in before:
            text = _without_one(text)
        for event, command in commands.items():
            text = _with_hook(real, text, event, command)
        _replace(real, text)
    dropped = [event for event in dict(before) if event not in commands]
    return {"settings": str(path), "changed": changed, "events": list(commands), "removed": dropped}


def _read(path: Path) -> str:
    try:
        text = path.read_bytes().decode() if path.exists() else ""
        text = text if text.strip("\ufeff \t\r\n") else "{}\n"
        document = _parsed(text)
    except (ValueError, RecursionError) as error:
        raise BackbriefError(f"{path} is not valid JSON in UTF-8, so it was left alone: {error}.") from error
    if not isinstance(document, dict):
        raise BackbriefError(f"{path} does not hold a JSON object, so it was left alone.")
    return text


def _parsed(text: str) -> Any:
    return json.loads(text.removeprefix("\ufeff"))


def _ours(document: dict[str, Any]) -> Iterator[tuple[str, int, int, str]]:
    for event, groups in as_record(document.get("hooks")).items():
        for group_index, group in _numbered(groups):
            for index, hook in _numbered(as_record(group).get("hooks")):
                if f" {_ENTRY} " in f"{(command := as_text(as_record(hook).get('command')))} ":
                    yield event, group_index, index, command


def _numbered(value: object) -> Iterator[tuple[int, object]]:
    return enumerate(value if isinstance(value, list) else ())


def _without_one(text: str) -> str:
    """Removes the first of our hooks, with any group, event or `hooks` object that this would leave empty."""
    document = _parsed(text)
    event, group, index, _ = next(_ours(document))
    hooks = document["hooks"]
    place: tuple[str | int, ...] = ("hooks", event, group, "hooks", index)
    for siblings, depth in ((hooks[event][group]["hooks"], 5), (hooks[event], 3), (hooks, 2)):
        if len(siblings) > 1:
            return removed(text, place[:depth])
    return removed(text, place[:1])


def _with_hook(path: Path, text: str, event: str, command: str) -> str:
    group = {"hooks": [{"type": "command", "command": command, "timeout": _TIMEOUT_SECONDS}]}
    document = _parsed(text)
    if "hooks" not in document:
        return appended(text, (), {event: [group]}, "hooks")
    hooks = document["hooks"]
    if not isinstance(hooks, dict) or not isinstance(hooks.get(event, []), list):
        raise BackbriefError(f'In {path}, "hooks" should be an object with a list for {event}. It was left alone.')
    return appended(text, ("hooks", event), group) if event in hooks else appended(text, ("hooks",), [group], event)


def _replace(path: Path, text: str) -> None:
    """Writes the settings in one step, because Claude Code watches the file and must never find half of it."""
    if path.exists() and not os.access(path, os.W_OK):
        raise BackbriefError(f"{path} is read-only, so it was left alone. --settings names another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write(text.encode())
        if path.exists():
            shutil.copymode(path, draft.name)
