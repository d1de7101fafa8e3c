"""`backbrief recall` and `backbrief reindex`."""

from collections.abc import Sequence

import click

from backbrief.cli.connect import local_archive, read
from backbrief.cli.memory.text import headline, origin
from backbrief.cli.output import json_option, say, say_json, warn
from backbrief.core.text import counted
from backbrief.schemas.errors import NoContentError


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--project", help="Only this project's facts, and those that hold in all projects.")
@click.option(
    "--limit", type=click.IntRange(1, 1000), metavar="N", default=10, show_default=True, help="At most this many."
)
@json_option
def recall(query: Sequence[str], project: str | None, limit: int, as_json: bool) -> None:
    """Find approved facts by a question, a path, a ticket, a command or an identifier. Exits 3 when none matches."""
    hits = read("recall", query=" ".join(query), project=project, limit=limit)
    if as_json:
        say_json(hits)
    else:
        for hit in hits:
            say(f"{hit['id'][:8]}  {headline(hit)}\n  {origin(hit)}")
            say(f"  why: {'; '.join(each['detail'] for each in hit['why'])}\n")
    if not hits:
        raise NoContentError("No approved fact matches. `backbrief search` looks in the sessions themselves.")


@click.command()
@json_option
def reindex(as_json: bool) -> None:
    """Rebuild the indexes of search and recall, and the embeddings if they are on. No fact or session changes."""
    from backbrief.memory.reindex import rebuild_indexes

    result = rebuild_indexes(local_archive(), warn)
    if as_json:
        say_json(result)
        return
    embedded = "" if result["embedded"] is None else f", and embedded {result['embedded']:,}"
    say(f"Indexed {counted(result['facts'] or 0, 'fact')} and {counted(result['sessions'] or 0, 'session')}{embedded}.")
