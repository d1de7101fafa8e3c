"""`backbrief events` and `backbrief artifact`."""

import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import click

from backbrief.cli.connect import read
from backbrief.cli.output import json_option, say, say_json
from backbrief.core.text import one_line, printable

_STANDINGS = {
    "rewound": "rewound: the person went back to before it",
    "removed": "removed: the transcript was rewritten without it",
    "replaced": "replaced: a later reading took its place, and it is not counted",
}


@click.command()
@click.argument("session")
@click.argument("refs", nargs=-1, metavar="[eN | eN-eM]...")
@json_option
def events(session: str, refs: Sequence[str], as_json: bool) -> None:
    """Print the events of SESSION: all of them, one such as e17, or a range such as e10-e20.

    Exits 2 if the session has no such event.
    """
    found = read("events", session=session, refs=",".join(refs))
    if as_json:
        say_json(found)
        return
    for index, event in enumerate(found):
        say("\n" * bool(index) + "\n".join(_lines(event)))


@click.command()
@click.argument("sha")
@json_option
def artifact(sha: str, as_json: bool) -> None:
    """Print the whole redacted text of a clipped event. SHA is its SHA-256, or the start of it.

    A pipe or a file gets the exact bytes. A terminal gets no control codes.
    """
    found = read("artifact", sha=sha)
    if as_json:
        say_json(found)
    elif sys.stdout.isatty():
        say(found["content"].removesuffix("\n"))
    else:
        click.echo(found["content"].encode(), nl=False)


def _lines(event: dict[str, Any]) -> Iterator[str]:
    """Formats an event. The text is indented, so that nothing in it can pass for a heading or a mark."""
    at = event["at"] and f"{datetime.fromisoformat(event['at']).astimezone():%Y-%m-%d %H:%M:%S}"
    exit_code = None if event["exit_code"] is None else f"exit {event['exit_code']}"
    kind = "interjection" if event["interjection"] else (event["notice"] or event["kind"]).replace("_", " ")
    call = event["call_ref"] and f"answers {event['call_ref']}"
    about = (at, kind, event["tool"], (event["status"] or "").replace("_", " "), exit_code, call)
    yield f"{event['ref']}  {' · '.join(one_line(part, 80) for part in about if part)}"
    yield from (f"  [{mark}]" for mark in _marks(event))
    yield from (f"    {line}".rstrip() for line in printable(event["text"]).splitlines())


def _marks(event: dict[str, Any]) -> Iterator[str]:
    if event["standing"] in _STANDINGS:
        yield _STANDINGS[event["standing"]]
    if event["copied"]:
        owner = f"session {event['copy_of']}" if event["copy_of"] else "another session"
        yield f"copied from {owner}: not counted here"
    if event["artifact"]:
        yield f"clipped: `backbrief artifact {event['artifact'][:16]}` prints all of it"
