"""`backbrief digest`."""

from dataclasses import asdict
from math import ceil
from typing import Any

import click

from backbrief.cli.options import Hours, place_options
from backbrief.cli.output import json_option, say, say_json, settings_with_notice
from backbrief.core.digest import coverage, render_digest
from backbrief.schemas.errors import NoContentError
from backbrief.services.archive import Archive, open_archive
from backbrief.services.reading import Filters
from backbrief.services.standup import digest_sessions, hours_since_newest


@click.command()
@click.option("--hours", "--since", type=Hours(), default=24, show_default=True, help="How far back: 24, 7d or 2w.")
@place_options
@json_option
def digest(hours: float, as_json: bool, **chosen: Any) -> None:
    """Print a stand-up in Markdown: what needs you, then what got done. No model is called."""
    print_digest(open_archive(settings_with_notice()), hours, as_json=as_json, **chosen)


def print_digest(archive: Archive, hours: float, *, as_json: bool, **chosen: Any) -> None:
    sessions = digest_sessions(archive, Filters(since_hours=hours, **chosen))
    if as_json:
        listed = [asdict(session) | {"state": session.state} for session in sessions]
        markdown = render_digest(sessions, hours)
        say_json({"hours": hours, "coverage": coverage(sessions), "sessions": listed, "markdown": markdown})
    elif sessions:
        say(render_digest(sessions, hours).rstrip())
    if not sessions:
        newest = hours_since_newest(archive)
        hint = f" The newest needs `backbrief digest --hours {ceil(newest) + 1}`." if newest and newest > hours else ""
        raise NoContentError(f"No sessions in the last {hours:g} hours.{hint}")
