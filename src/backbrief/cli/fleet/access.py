"""`backbrief token` and `backbrief login`."""

from dataclasses import asdict

import click

from backbrief.auth.logins import LINK_MINUTES, log_out_everywhere, login_link
from backbrief.auth.tokens import create_token, list_tokens, revoke_token, rotate_token
from backbrief.cli.connect import local_archive
from backbrief.cli.output import json_option, local_time, say, say_json, say_table, warn
from backbrief.schemas.api import Scope


@click.group()
def token() -> None:
    """Create, list, rotate or revoke the API's tokens. Run this where the archive is."""


@token.command()
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(Scope, case_sensitive=False),
    required=True,
    help="`push` only uploads, `read` changes nothing, `app` keeps its own conversations, `metrics` only serves "
    "Prometheus, and `admin` does all.",
)
@click.option("--host", help="The only host that a push token may upload for. Default: the first that uses it.")
@click.option("--user", help="Whose sessions a push token uploads. Default: the first user that it names.")
def create(name: str, scope: Scope, host: str | None, user: str | None) -> None:
    """Print a new token, to be listed and revoked as NAME. Only its hash is stored, so it is shown only now."""
    say(create_token(local_archive(), name, scope, host, user))


@token.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the tokens, with when each was last used."""
    tokens = list_tokens(local_archive())
    if as_json:
        say_json([asdict(each) for each in tokens])
    elif tokens:
        rows = (
            (t.name, t.scope, t.host, t.user, *map(local_time, (t.created_at, t.last_used_at, t.revoked_at)))
            for t in tokens
        )
        say_table(("Name", "Scope", "Host", "User", "Created", "Last used", "Revoked"), rows)
    else:
        warn("There are no tokens. Make one with `backbrief token create NAME --scope push`.")


@token.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Refuse a token from its next request on. What it has pushed stays."""
    revoke_token(local_archive(), name)
    say(f"Revoked {name}.")


@token.command()
@click.argument("name")
def rotate(name: str) -> None:
    """Revoke a token and print its successor, which reaches the same conversations."""
    say(rotate_token(local_archive(), name))


@click.command()
@click.option("--revoke-all", is_flag=True, help="Log every browser out and end every link, and print none.")
def login(revoke_all: bool) -> None:
    """Print a link that logs a browser in to the pages, with every right. Run this where the archive is."""
    if revoke_all:
        log_out_everywhere(local_archive())
        say("Every browser is logged out.")
    else:
        say(login_link(local_archive()))
        warn(f"It works once, within {LINK_MINUTES} minutes.")
