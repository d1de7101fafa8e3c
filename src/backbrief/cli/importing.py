"""`backbrief import`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from backbrief.cli.archive import local_archive
from backbrief.cli.output import json_option, passed_over_text, say, say_json, settings_with_notice, warn
from backbrief.cli.progress import progress_bars
from backbrief.core.text import counted
from backbrief.harnesses.discovery import watched_places
from backbrief.harnesses.registry import all_harnesses
from backbrief.harnesses.sources import NO_TRANSCRIPT
from backbrief.schemas.errors import BackbriefError, NoContentError, NotFoundError
from backbrief.services.hooks import take_spooled
from backbrief.services.importing import import_pool, read_files, see_cards_built
from backbrief.services.ingest import survey
from backbrief.services.ingester import FileReport


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@json_option
def import_(paths: Sequence[Path], as_json: bool) -> None:
    """Read transcripts into the archive, and return once their cards are stored.

    PATH is a file or a folder, recognised by its content. With none, the config's sources are read. Importing again
    changes nothing, and a file that has grown adds only what is new. Exits 1 if any file could not be read.
    """
    settings = settings_with_notice()
    if missing := [str(path) for path in paths if not path.exists()]:
        raise NotFoundError(f"No such file or folder: {', '.join(missing)}")
    archive = local_archive(settings)
    changed, unchanged = survey(archive, paths or watched_places(settings), retry_now=True)
    reports = []
    with import_pool(changed) as pool, progress_bars() as bars:
        reading = bars.add_task("Reading files", total=len(changed), visible=bool(changed))
        for report in read_files(archive, pool, changed):
            reports.append(report)
            bars.advance(reading)
        take_spooled(archive)
        revised = {str(each.session_id) for report in reports for each in report.stored if each.is_change}
        total = len(revised)
        building = bars.add_task("Building cards", total=total, visible=bool(total))
        cardless = see_cards_built(archive, pool, lambda left: bars.update(building, completed=max(total - left, 0)))
    tally = _tally(reports, unchanged, named={path.resolve() for path in paths})
    if as_json:
        say_json(tally)
    elif tally["files"]:
        _print(tally)
    if not tally["files"]:
        raise NoContentError("No transcripts were found. Name a file or a folder, or set `sources` in the config.")
    if unbuilt := len(cardless & revised):
        raise BackbriefError(f"{counted(unbuilt, 'card')} could not be built. `backbrief status` says why.")
    if tally["errors"]:
        raise BackbriefError(f"{counted(len(tally['errors']), 'file')} could not be read. The rest is imported.")


def _tally(read: list[FileReport], unchanged: list[FileReport], named: set[Path]) -> dict[str, Any]:
    stored = [each for report in read for each in report.stored]
    by_result = {name: {each.session_id for each in stored if each.result == name} for name in ("new", "changed")}
    errors = []
    for report in (*read, *unchanged):
        error = report.error
        if report.path in named and NO_TRANSCRIPT in report.passed_over:
            error = f"is no transcript of a known harness ({', '.join(sorted(all_harnesses()))})"
        if error:
            errors.append({"path": str(report.path), "error": error})
    return {
        "files": len(read) + len(unchanged),
        "files_read": len(read),
        "sessions_new": len(by_result["new"]),
        "sessions_changed": len(by_result["changed"] - by_result["new"]),
        "sessions_forgotten": len({each.session_id for each in stored if each.result == "forgotten"}),
        "events_added": sum(each.events for each in stored),
        "passed_over": dict(sum((Counter(report.passed_over) for report in (*read, *unchanged)), Counter[str]())),
        "errors": errors,
    }


def _print(tally: dict[str, Any]) -> None:
    say(
        f"{counted(tally['files'], 'file')}, {tally['files_read']:,} read: "
        f"{counted(tally['sessions_new'], 'new session')}, "
        f"{tally['sessions_changed']:,} changed, {counted(tally['events_added'], 'event')} added."
    )
    if tally["sessions_forgotten"]:
        say(f"Left out, as forgotten: {counted(tally['sessions_forgotten'], 'session')}.")
    if tally["passed_over"]:
        say(f"Passed over: {passed_over_text(tally['passed_over'])}.")
    for error in tally["errors"]:
        warn(f"{error['path']} {error['error']}.")
