"""`backbrief hooks`. It imports no server library: a machine that only pushes has hooks too."""

from pathlib import Path

import click

from backbrief.cli.output import json_option, say, say_json, settings_with_notice, warn
from backbrief.client import hook_settings

_settings_option = click.option(
    "--settings",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    default=hook_settings.usual_settings_file,
    help="Claude Code's settings file. Default: settings.json in CLAUDE_CONFIG_DIR, else in ~/.claude.",
)


@click.group()
def hooks() -> None:
    """Have Claude Code tell Backbrief when a session ends."""


@hooks.command()
@click.option("--tool-use", is_flag=True, help="Also record each tool call, for sessions that leave no transcript.")
@click.option("--context", is_flag=True, help="Also give each new session a briefing on its project.")
@_settings_option
@json_option
def install(path: Path, as_json: bool, **options: bool) -> None:
    """Add Backbrief's hooks to Claude Code's settings. Everything else in the file stays as it is."""
    settings = settings_with_notice()
    result = hook_settings.install(settings, path, [name for name, is_on in options.items() if is_on])
    if as_json:
        say_json(result)
    else:
        say(f"{'Installed' if result['changed'] else 'Already installed'} in {path}: {', '.join(result['events'])}.")
        if result["removed"]:
            say(f"Removed, as not asked for this time: {', '.join(result['removed'])}.")
    if settings.archive_url:
        warn("Claude Code needs BACKBRIEF_URL and BACKBRIEF_TOKEN in its environment, or hooks wait for `push`.")
    elif settings.database_url:
        warn("Claude Code needs DATABASE_URL in its environment, or hooks wait for the fleet's scan or `import`.")


@hooks.command()
@_settings_option
@json_option
def uninstall(path: Path, as_json: bool) -> None:
    """Take Backbrief's hooks out of Claude Code's settings, and no others."""
    result = hook_settings.uninstall(path)
    if as_json:
        say_json(result)
    else:
        say(f"Removed from {path}: {', '.join(result['removed'])}." if result["changed"] else f"None are in {path}.")
