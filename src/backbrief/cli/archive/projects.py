"""`backbrief projects`."""

import click

from backbrief.cli.connect import local_archive, read
from backbrief.cli.output import json_option, local_time, say, say_json, say_table, warn
from backbrief.core.text import counted


@click.group("projects", invoke_without_command=True)
@json_option
@click.pass_context
def projects_command(context: click.Context, as_json: bool) -> None:
    """List the projects, each with its remote or else its folder."""
    if context.invoked_subcommand:
        return
    found = read("projects")
    if as_json:
        say_json(found)
    elif found:
        rows = [
            (
                each["name"],
                each["sessions"],
                local_time(each["active_at"]),
                each["remote"] or ", ".join(each["folders"]),
            )
            for each in found
        ]
        say_table(("PROJECT", "SESSIONS", "LAST ACTIVE", "REMOTE OR FOLDER"), rows, numeric=("SESSIONS",))
    else:
        warn("There are no projects yet. `backbrief import` reads transcripts.")


@projects_command.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@json_option
def merge(first: str, second: str, as_json: bool) -> None:
    """Make projects A and B one, for good, with the sessions, facts and rules of both.

    It has B's name, unless only A has a remote. Later sessions of either go to it.
    """
    from backbrief.projects.merge import merge_projects

    merged = merge_projects(local_archive(), first, second)
    if as_json:
        say_json(merged.model_dump(mode="json"))
    else:
        say(f"{first} and {second} are one project, {merged.name}, with {counted(merged.sessions, 'session')}.")
