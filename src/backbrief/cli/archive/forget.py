"""`backbrief forget`."""

import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import click

from backbrief.admin.forget import describe, forget, forget_all, select_sessions
from backbrief.cli.connect import local_archive
from backbrief.cli.options import zone_option
from backbrief.cli.output import json_option, local_time, say, say_json, warn
from backbrief.context import Archive
from backbrief.core.periods import moment_of, zone_named
from backbrief.core.text import counted, one_line
from backbrief.schemas.errors import BackbriefError, NoContentError


@click.command("forget")
@click.argument("session", required=False)
@click.option("--project", metavar="NAME", help="Every session of this project, in place of SESSION.")
@click.option("--before", metavar="DATE", help="Every session last active before this date, or span ago such as 90d.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@zone_option
@json_option
def forget_command(
    session: str | None, project: str | None, before: str | None, yes: bool, tz: str, as_json: bool
) -> None:
    """Remove sessions and their subagents from the archive, and keep them out of later imports and pushes.

    This cannot be undone. For SESSION it asks first on a terminal. --project and --before show a count and always ask.
    The harness's own transcripts are left where they are.
    """
    if (session is None) == (project is None and before is None):
        raise click.UsageError("Name a SESSION, or else give --project, --before or both.")
    archive = local_archive()
    if session is not None:
        result = _forget_one(archive, session, ask=not yes and sys.stdin.isatty())
    else:
        moment = None if before is None else moment_of(before, zone_named(tz), datetime.now(UTC))
        result = _forget_many(archive, project, moment, ask=not yes)
    if as_json:
        say_json(result)
    else:
        _print(result)


def _forget_one(archive: Archive, name: str, *, ask: bool) -> dict[str, Any]:
    about = describe(archive, name)
    if ask:
        names = " · ".join(one_line(about[key], 60) for key in ("id", "harness", "project", "title") if about[key])
        warn(f"{names}\n{counted(about['events'], 'event')}, {counted(about['subagents'], 'subagent')}")
        _confirm("Forget it for good?")
    return forget(archive, about["id"])


def _forget_many(archive: Archive, project: str | None, before: datetime | None, *, ask: bool) -> dict[str, Any]:
    session_ids = select_sessions(archive, project, before)
    which = f"{f' of {project}' if project else ''}{f' last active before {local_time(before)}' if before else ''}"
    if not session_ids:
        raise NoContentError(f"There is no session{which}.")
    warn(f"The archive has {counted(len(session_ids), 'session')}{which}.")
    if ask:
        _confirm("Forget all of that for good?")
    return forget_all(archive, session_ids)


def _confirm(question: str) -> None:
    with suppress(click.Abort):  # there was no one to answer
        if click.confirm(question, err=True):
            return
    raise BackbriefError("Nothing was forgotten. --yes forgets without asking.")


def _print(result: dict[str, Any]) -> None:
    what = result.get("id") or counted(len(result["sessions"]), "session")
    subagents = f" with {counted(len(result['subagents']), 'subagent')}" if result["subagents"] else ""
    removed = f"{counted(result['events'], 'event')}, {counted(result['artifacts'], 'artifact')}"
    say(f"Forgot {what}{subagents}: {removed}. Imports and pushes will leave that out.")
    if (parent := result.get("parent_id")) in result["recarded"]:
        say(f"Its parent {parent} keeps its own events and summary, which may quote it, and gets a new card.")
    for holder in result["history_held_by"]:
        say(f"A fork still holds history that it shared: `backbrief forget {holder}` removes that too.")
    for path in result["case_files"]:
        say(f"Deleted the eval case {path}.")
    for path in result["case_files_left"]:
        warn(f"Warning: the eval case {path} could not be deleted. Delete it yourself.")
    if count := result["erased_facts"]:
        say(f"Erased the words of {counted(count, 'rejected or retired fact')}. Your decisions stay in force.")
    if facts := result["promoted_facts"]:
        say(f"Kept, and marked as having lost their source: {counted(len(facts), 'promoted fact')}.")
        for fact in facts:
            say(f"  {fact['id']}  {one_line(fact['subject'])}: {one_line(fact['claim'])}")
