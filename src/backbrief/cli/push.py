"""`backbrief push`. Like the client, it imports no server library."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn
from uuid import UUID

import click

from backbrief.cli.output import json_option, passed_over_text, say, say_json, settings_with_notice, warn
from backbrief.cli.progress import progress_bars
from backbrief.client.hooks import send_spooled
from backbrief.client.link import DeniedError, Link
from backbrief.client.pushing import push_paths
from backbrief.client.sender import PushedFile
from backbrief.core.text import counted
from backbrief.harnesses.sources import NO_TRANSCRIPT
from backbrief.schemas.errors import BackbriefError, NoContentError, NotFoundError
from backbrief.settings import load_settings

_RETRY_UNREADABLE_SECONDS = 300
_LONGEST_PAUSE_SECONDS = 60


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option("--watch", is_flag=True, help="Keep running, through outages too, and send what changes.")
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 86_400),
    default=10,
    metavar="SECONDS",
    help="With --watch, the pause between two looks. Default: 10.",
)
@json_option
def push(paths: Sequence[Path], watch: bool, interval: float, as_json: bool) -> None:
    """Read and redact transcripts here, and send what is new to the archive at BACKBRIEF_URL, with BACKBRIEF_TOKEN.

    PATH is a file or a folder. With none, the config's sources are sent. Exits 1 if any file could not be sent.
    """
    settings = settings_with_notice()
    with Link(settings) as link:
        if link.is_exposed:
            warn(f"Warning: {link.url} is plain http, so the token and the transcripts cross the network unencrypted.")
    if absent := ", ".join(str(path) for path in paths if not path.exists()):
        raise NotFoundError(f"No such file or folder: {absent}")
    if watch:
        warn(f"Watching, and pushing to {link.url}. Ctrl-C stops it.")
        _watch(paths, interval, as_json)
    with progress_bars() as bars:
        bar = bars.add_task("Sending files", visible=False)
        files = push_paths(
            settings, paths, progress=lambda done, total: bars.update(bar, completed=done, total=total, visible=True)
        )
    send_spooled(settings)
    tally = _tally(files, paths)
    if as_json:
        say_json(tally)
    if not files:
        raise NoContentError("No transcripts were found. Name a file or a folder, or set `sources` in the config.")
    if not as_json:
        _print(tally)
    if tally["errors"]:
        raise BackbriefError(f"{counted(len(tally['errors']), 'file')} could not be sent. The rest is in the archive.")


def _watch(paths: Sequence[Path], interval: float, as_json: bool) -> NoReturn:
    trouble, back_off = None, 0.0
    while True:
        try:
            files = push_paths(load_settings(), paths, retry_after=_RETRY_UNREADABLE_SECONDS)
            send_spooled(load_settings())
        except DeniedError:
            raise
        except (BackbriefError, OSError) as error:
            if str(error) != trouble:
                warn(f"{error} Trying again until it works.")
            trouble, back_off = str(error), min(back_off * 2 or min(interval, 1), _LONGEST_PAUSE_SECONDS)
        else:
            if trouble:
                warn("Pushing again.")
            trouble, back_off = None, 0
            if read := [file for file in files if file.was_read]:
                tally = _tally(read, paths)
                say(json.dumps(tally)) if as_json else _print(tally)
        time.sleep(back_off or interval)


def _tally(files: list[PushedFile], paths: Sequence[Path]) -> dict[str, Any]:
    sessions: dict[str, set[UUID]] = defaultdict(set)
    named, errors, passed_over, events = {path.resolve() for path in paths}, [], Counter[str](), 0
    for file in files:
        passed_over.update(file.state.passed_over)
        for session_id, answer in file.results:
            sessions[answer.result].add(session_id)
            events += answer.events
        is_mistaken = file.path in named and NO_TRANSCRIPT in file.state.passed_over
        if error := "is no transcript of a known harness" if is_mistaken else file.state.error:
            errors.append({"path": str(file.path), "error": error})
    return {
        "files": len(files),
        "files_read": sum(file.was_read for file in files),
        "sessions_new": len(sessions["new"]),
        "sessions_changed": len(sessions["changed"] - sessions["new"]),
        "sessions_forgotten": len(sessions["forgotten"]),
        "events_added": events,
        "passed_over": dict(passed_over),
        "errors": errors,
    }


def _print(tally: dict[str, Any]) -> None:
    sessions = f"{counted(tally['sessions_new'], 'new session')}, {tally['sessions_changed']:,} changed"
    events = counted(tally["events_added"], "event")
    say(f"{counted(tally['files'], 'file')}, {tally['files_read']:,} read: {sessions}, {events} added.")
    if forgotten := tally["sessions_forgotten"]:
        say(f"Left out, as forgotten: {counted(forgotten, 'session')}.")
    if passed_over := passed_over_text(tally["passed_over"]):
        say(f"Passed over: {passed_over}.")
    for each in tally["errors"]:
        warn(f"{each['path']} {each['error']}.")
