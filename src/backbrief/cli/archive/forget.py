"""`backbrief forget`."""

import sys
from typing import Any

import click

from backbrief.admin.forget import describe, forget
from backbrief.cli.connect import local_archive
from backbrief.cli.output import json_option, say, say_json, warn
from backbrief.core.text import counted, one_line
from backbrief.schemas.errors import BackbriefError


@click.command("forget")
@click.argument("session")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
def forget_command(session: str, yes: bool, as_json: bool) -> None:
    """Remove SESSION and its subagents from the archive, and keep them out of later imports and pushes.

    This cannot be undone. It asks first only on a terminal. The harness's own transcript is left where it is.
    """
    archive = local_archive()
    about = describe(archive, session)
    if not yes and sys.stdin.isatty():
        _confirm(about)
    result = forget(archive, about["id"])
    if as_json:
        say_json(result)
    else:
        _print(result)


def _confirm(about: dict[str, Any]) -> None:
    names = " · ".join(one_line(about[key], 60) for key in ("id", "harness", "project", "title") if about[key])
    warn(f"{names}\n{counted(about['events'], 'event')}, {counted(about['subagents'], 'subagent')}")
    if not click.confirm("Forget it for good?", err=True):
        raise BackbriefError("Nothing was forgotten.")


def _print(result: dict[str, Any]) -> None:
    subagents = f" and its {counted(len(result['subagents']), 'subagent')}" if result["subagents"] else ""
    removed = f"{counted(result['events'], 'event')}, {counted(result['artifacts'], 'artifact')}"
    say(f"Forgot {result['id']}{subagents}: {removed}. Imports and pushes will leave it out.")
    if (parent := result["parent_id"]) in result["recarded"]:
        say(f"Its parent {parent} keeps its own events and summary, which may quote it, and gets a new card.")
    for holder in result["history_held_by"]:
        say(f"A fork still holds history that it shared: `backbrief forget {holder}` removes that too.")
    if count := result["erased_facts"]:
        say(f"Erased the words of {counted(count, 'rejected or retired fact')}. Your decisions stay in force.")
    if facts := result["promoted_facts"]:
        say(f"Kept, and marked as having lost their source: {counted(len(facts), 'promoted fact')}.")
        for fact in facts:
            say(f"  {fact['id']}  {one_line(fact['subject'])}: {one_line(fact['claim'])}")
