"""`backbrief digest`."""

from math import ceil
from typing import Any

import click

from backbrief.cli.connect import local_archive, read
from backbrief.cli.options import Hours, place_options, zone_option
from backbrief.cli.output import json_option, say, say_json
from backbrief.core.standup.render import span_of
from backbrief.schemas.errors import NoContentError
from backbrief.schemas.standup import Digest

_LAST = "last"


@click.command()
@click.option(
    "--hours",
    "--since",
    "since",
    default="24",
    show_default=True,
    metavar="HOURS",
    help="How far back: 24, 7d, 2w, or `last` for what is new since the last `--since last`.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "slack", "json"], case_sensitive=False),
    default="markdown",
    show_default=True,
    help="`slack` pastes into a Slack message.",
)
@click.option("--all", "everything", is_flag=True, help="List every session, however long it gets.")
@click.option("--narrative", is_flag=True, help="Have a model add a paragraph for each day.")
@zone_option
@place_options
@json_option
def digest(since: str, form: str, everything: bool, narrative: bool, tz: str, as_json: bool, **chosen: Any) -> None:
    """Print a stand-up: what needs you, then what got done. Only --narrative calls a model."""
    hours = None if since.strip().lower() == _LAST else Hours().convert(since, None, None)
    if hours and not narrative:
        print_digest(hours, "json" if as_json else form, fold=not everything, **chosen)
        return
    from backbrief.digest.standup import issue_digest
    from backbrief.ledger.filters import Filters

    filters, options = Filters(since_hours=hours, **chosen), {"narrative": narrative, "fold": not everything}
    with issue_digest(local_archive(), filters, since_last=hours is None, tz=tz, **options) as found:
        _print(found, "json" if as_json else form)
    _refuse_empty(found)


def print_digest(hours: float, form: str, **arguments: Any) -> None:
    found = Digest.model_validate(read("digest", hours=hours, **arguments))
    _print(found, form)
    _refuse_empty(found)


def _print(found: Digest, form: str) -> None:
    if form == "json":
        say_json(found.model_dump(mode="json"))
    elif found.sessions or found.silent_hosts:
        say((found.slack if form == "slack" else found.markdown).rstrip())


def _refuse_empty(found: Digest) -> None:
    if found.sessions:
        return
    if found.since_last:
        raise NoContentError(f"Nothing is new since the last stand-up, {span_of(found.hours)} ago.")
    newest = found.hours_since_newest or 0
    hint = f" The newest needs `backbrief digest --hours {ceil(newest) + 1}`." if newest > found.hours else ""
    raise NoContentError(f"No sessions in the last {found.hours:g} hours.{hint}")
