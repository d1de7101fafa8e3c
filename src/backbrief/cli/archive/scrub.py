"""`backbrief scrub`."""

import sys
from dataclasses import asdict

import click

from backbrief.admin.scrub.command import ScrubReport, find_secrets, removed_by_fleet, scrub, values_in
from backbrief.cli.connect import local_archive
from backbrief.cli.output import json_option, say, say_json, say_table
from backbrief.core.text import counted
from backbrief.schemas.errors import BackbriefError

_REFS_SHOWN = 5
_MAX_INPUT_BYTES = 64 << 10


@click.command("scrub", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
@click.option("--yes", "-y", is_flag=True, help="Remove what is found, without asking.")
@json_option
@click.pass_context
def scrub_command(context: click.Context, yes: bool, as_json: bool) -> None:
    """Redact all that is stored again, by today's rules and known secrets, and list what to rotate.

    One more value to remove can be given on standard input, or at the prompt on a terminal. Without --yes it lists what
    it finds, and then asks on a terminal; elsewhere it changes nothing. It cannot be undone.
    """
    if context.args:
        # Click's own message would repeat the argument.
        raise click.UsageError("scrub takes only --yes and --json. Give a value to remove on standard input.")
    archive, is_terminal = local_archive(), sys.stdin.isatty()
    values = values_in("" if yes and is_terminal else _ask_value() if is_terminal else _read_value())
    if not yes:
        found = find_secrets(archive, values)
        if not (is_terminal and found and not as_json):
            _print_found(found, removed_by_fleet(archive), as_json)
            return
        _print(found)
        if not click.confirm("Remove these for good?", err=True):
            raise BackbriefError("Nothing was changed.")
    removed = scrub(archive, values)
    if as_json:
        say_json({"removed": True, **asdict(removed)})
    elif removed:
        _print(removed)
        say("Removed. Rotate these secrets: transcripts and backups still hold them, and a model may have seen them.")
    else:
        say("No secrets found.")


def _ask_value() -> str:
    prompt = "One more value to remove (Enter for none)"
    return str(click.prompt(prompt, default="", show_default=False, hide_input=True, err=True))


def _read_value() -> str:
    data = sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1)
    if len(data) > _MAX_INPUT_BYTES:
        raise BackbriefError(f"Standard input is over {_MAX_INPUT_BYTES >> 10} KB. Give only the value to remove.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BackbriefError("Standard input is not UTF-8 text. Nothing was changed.") from None


def _print_found(found: ScrubReport, earlier: ScrubReport, as_json: bool) -> None:
    if as_json:
        say_json({"removed": False, **asdict(found), "removed_by_fleet": asdict(earlier)})
        return
    if earlier:
        say("The fleet has removed these by itself. Rotate them; `backbrief scrub --yes` then clears this list.")
        _print(earlier)
    if found:
        _print(found)
        say("Nothing was changed. `backbrief scrub --yes` removes these.")
    else:
        say("No secrets are left." if earlier else "No secrets found.")


def _print(report: ScrubReport) -> None:
    rows = [
        (str(each.id)[:8], each.harness, each.project, ", ".join(each.kinds), _places(each.refs, each.tables))
        for each in report.sessions
    ]
    rows += [("", "", "", ", ".join(kinds), table) for table, kinds in report.elsewhere.items()]
    say_table(("SESSION", "HARNESS", "PROJECT", "KINDS", "WHERE"), rows)


def _places(refs: list[str], tables: list[str]) -> str:
    more = [counted(len(refs) - _REFS_SHOWN, "more event")] if len(refs) > _REFS_SHOWN else []
    return ", ".join((*refs[:_REFS_SHOWN], *more, *tables))
