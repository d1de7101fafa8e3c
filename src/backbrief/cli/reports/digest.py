"""`backbrief digest`."""

from datetime import UTC, datetime
from math import ceil
from typing import Any, get_args

import click
from click.core import ParameterSource

from backbrief.cli.connect import local_archive, post_to_remote, read
from backbrief.cli.options import place_options, user_option, zone_option
from backbrief.cli.output import json_option, say, say_json, warn
from backbrief.core.standup.time_range import span_of
from backbrief.core.text import counted, one_line
from backbrief.schemas.errors import NoContentError
from backbrief.schemas.standup import Digest, DigestOrder, DigestSplit, Need, SentDigest

_LAST = "last"


@click.group(invoke_without_command=True)
@click.option(
    "--hours",
    "--since",
    "since",
    metavar="WHEN",
    help="From when: 24, 7d, 2w, a date, or `last` for what is new since the last `--since last`.  "
    "[default: 24 hours before the end]",
)
@click.option("--until", metavar="WHEN", help="Up to when. A date includes that day.  [default: now]")
@click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "slack", "json"], case_sensitive=False),
    default="markdown",
    show_default=True,
    help="`slack` pastes into a Slack message.",
)
@click.option("--all", "everything", is_flag=True, help="List all the work, however long it gets.")
@click.option("--narrative", is_flag=True, help="Have a model add a paragraph for each day.")
@click.option(
    "--split",
    "--by",
    "split",
    type=click.Choice(get_args(DigestSplit), case_sensitive=False),
    help="Group the work by this.  [default: project]",
)
@click.option("--send", is_flag=True, help="Send it to the config's webhook: by default, all that is new to that.")
@click.option("--again", is_flag=True, help="With --send: repeat the last one that was sent.")
@zone_option
@place_options
@user_option
@json_option
@click.pass_context
def digest(
    context: click.Context,
    /,
    since: str | None,
    form: str,
    everything: bool,
    send: bool,
    again: bool,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Print a stand-up: what needs you, what was shipped and what is under way. Only --narrative calls a model."""
    if context.invoked_subcommand:
        return
    form, since_last = "json" if as_json else form, (since or "").strip().lower() == _LAST
    asked = {"since": None if since_last else since, "fold": not everything, **chosen}
    if again and not send:
        raise click.UsageError("--again needs --send.")
    if send:
        # The config's zone comes before this machine's.
        asked["tz"] = None if context.get_parameter_source("tz") is ParameterSource.DEFAULT else asked["tz"]
        order = DigestOrder.model_construct(since_last=since_last or not (since or asked["until"]), **asked)
        _print_sent(_send(None if again else order), form)
        return
    if not (since_last or chosen["narrative"]):
        print_digest(form, **asked)
        return
    from backbrief.digest.standup import issue_digest

    with issue_digest(local_archive(), DigestOrder.model_construct(since_last=since_last, **asked)) as found:
        _print(found, form)
    _refuse_empty(found)


@digest.command()
@click.argument("needs", metavar="ID...", nargs=-1, required=True)
@click.option("--undo", is_flag=True, help="Put them back.")
@json_option
def dismiss(needs: tuple[str, ...], undo: bool, as_json: bool) -> None:
    """Take lines off "Needs you", by the ids at their ends."""
    changed = []
    for name in needs:
        changed.append(need := _dismiss(name, undo))
        (warn if as_json else say)(f"{'Restored' if undo else 'Dismissed'} {need.id}: {one_line(need.text, 200)}")
    if as_json:
        say_json([each.model_dump(mode="json") for each in changed])


def print_digest(form: str, **arguments: Any) -> None:
    found = Digest.model_validate(read("digest", **arguments))
    _print(found, form)
    _refuse_empty(found)


def _dismiss(name: str, undo: bool) -> Need:
    if answer := post_to_remote("/api/needs/{need}/dismiss", {"need": name}, undo=undo):
        return Need.model_validate(answer)
    from backbrief.digest.dismissals import dismiss_need

    return dismiss_need(local_archive(), name, undo=undo)


def _send(order: DigestOrder | None) -> SentDigest:
    """With no order, sends the last one again."""
    route, body = ("send", order.model_dump()) if order else ("send-again", {})
    if answer := post_to_remote(f"/api/summaries/digest/{route}", {}, **body):
        return SentDigest.model_validate(answer)
    from backbrief.digest.sending import send_again, send_now

    return send_now(local_archive(), order) if order else send_again(local_archive())


def _print_sent(sent: SentDigest, form: str) -> None:
    if form == "json":
        say_json(sent.model_dump(mode="json"))
    else:
        counted_only = f", and {sent.local_only:,} local-only as a count" * bool(sent.local_only)
        say(f"Sent the stand-up ({sent.period}): {counted(sent.sessions, 'session')}{counted_only}.")


def _print(found: Digest, form: str) -> None:
    if form == "json":
        say_json(found.model_dump(mode="json"))
    elif found.sessions or found.shipped or found.silent_hosts:
        say((found.slack if form == "slack" else found.markdown).rstrip())


def _refuse_empty(found: Digest) -> None:
    if found.has_sessions:
        return
    if found.since_last:
        raise NoContentError(f"Nothing is new since the last stand-up, {span_of(found.hours)} ago.")
    newest = found.hours_since_newest or 0
    is_older = newest > (datetime.now(UTC) - found.since).total_seconds() / 3600
    hint = f" The newest needs `backbrief digest --hours {ceil(newest) + 1}`." if is_older else ""
    raise NoContentError(f"No sessions in this period ({found.period}).{hint}")
