"""`backbrief card`."""

import os
from pathlib import Path

import click

from backbrief.cli.output import json_option, say, say_json, settings_with_notice, warn
from backbrief.core.card.markdown import render
from backbrief.core.text import counted
from backbrief.schemas.card import Card
from backbrief.schemas.errors import BackbriefError, NotFoundError


@click.command()
@click.argument("target", metavar="FILE|SESSION")
@click.option("--session", metavar="ID", help="Which session of a file that holds several. The newest by default.")
@json_option
def card(target: str, session: str | None, as_json: bool) -> None:
    """Show what a session did, turn by turn, and how well that was tested, from its own events.

    A transcript FILE needs no set-up. A SESSION is an archived one, named by its id, its native id or the start of
    either; its summary, if it has one, stands before its turns.
    """
    if os.path.isfile(target):  # noqa: PTH113 - unlike Path.is_file, it does not raise on a name that is too long
        _show_file(Path(target), session, as_json)
    elif os.path.exists(target):  # noqa: PTH110
        raise BackbriefError(
            f"{target} is not a file. Name one transcript, or archive a folder with `backbrief import`."
        )
    elif session or _looks_like_a_file(target):
        raise NotFoundError(f"There is no file {target}.")
    else:
        _show_archived(target, as_json)


def _looks_like_a_file(target: str) -> bool:
    return os.sep in target or target.lower().endswith((".jsonl", ".json", ".zst", ".db", ".sqlite"))


def _show_file(path: Path, session: str | None, as_json: bool) -> None:
    from backbrief.cards.from_file import card_from_file

    found = card_from_file(path, settings_with_notice().config, session)
    if found.other_sessions and not session:
        total = counted(found.other_sessions + 1, "session")
        warn(f"Notice: this file holds {total}. Showing the newest; choose another with --session ID.")
    if as_json:
        say_json(found.card.model_dump(mode="json") | {"summary": None, "commits": []})
    else:
        say(render(found.card))


def _show_archived(name: str, as_json: bool) -> None:
    # Only here: a file's card must not wait for them to load.
    from backbrief.cli.connect import read
    from backbrief.core.commits.markdown import commits_section
    from backbrief.core.summary.markdown import render_summary

    view = read("card", session=name)
    if as_json:
        say_json(view)
        return
    say(render(Card.model_validate(view), commits_section(view), render_summary(view["summary"])))
