"""`backbrief token`."""

from dataclasses import asdict

import click

from backbrief.cli.archive import local_archive
from backbrief.cli.output import json_option, local_time, say, say_json, say_table, warn
from backbrief.schemas.api import Scope
from backbrief.services.tokens import create_token, list_tokens, revoke_token


@click.group()
def token() -> None:
    """Create, list or revoke the API's tokens. Run this where the archive is."""


@token.command()
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(Scope, case_sensitive=False),
    required=True,
    help="push uploads and reads nothing, read changes nothing, admin does all.",
)
def create(name: str, scope: Scope) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    say(create_token(local_archive(), name, scope))


@token.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the tokens, with when each was last used."""
    tokens = list_tokens(local_archive())
    if as_json:
        say_json([asdict(each) for each in tokens])
    elif tokens:
        rows = ((t.name, t.scope, *map(local_time, (t.created_at, t.last_used_at, t.revoked_at))) for t in tokens)
        say_table(("Name", "Scope", "Created", "Last used", "Revoked"), rows)
    else:
        warn("There are no tokens. Make one with `backbrief token create NAME --scope push`.")


@token.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Refuse a token from its next request on. What it has pushed stays."""
    revoke_token(local_archive(), name)
    say(f"Revoked {name}.")
