"""`backbrief import`."""

from collections.abc import Sequence
from pathlib import Path

import click

from backbrief.cli.archive.tally import (
    NO_KNOWN_HARNESS,
    TalliedFile,
    print_tally,
    require_existing,
    require_files,
    tally_of,
    warn_of_missing_sources,
)
from backbrief.cli.connect import local_archive
from backbrief.cli.output import json_option, say_json, settings_with_notice
from backbrief.cli.progress import progress_bars
from backbrief.core.text import counted
from backbrief.harnesses.discovery import among_watched, watched_places
from backbrief.harnesses.registry import all_harnesses
from backbrief.ingest.bulk import build_owed_cards, import_pool, read_files
from backbrief.ingest.hooks import drain_spool
from backbrief.ingest.scan import assign_own_user, survey
from backbrief.ledger.files import FileReport
from backbrief.projects.regroup import regroup
from backbrief.schemas.errors import BackbriefError


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@json_option
def import_(paths: Sequence[Path], as_json: bool) -> None:
    """Read transcripts into the archive, and return once their cards are stored.

    PATH is a file or a folder, recognised by its content. With none, the config's sources are read. Importing again
    changes nothing, and a file that has grown adds only what is new. Exits 1 if any file could not be read.
    """
    settings = settings_with_notice()
    require_existing(paths)
    if not paths:
        warn_of_missing_sources(settings)
    archive = local_archive(settings)
    changed, unchanged = survey(archive, paths or watched_places(settings), retry_now=True)
    reports = []
    with import_pool(changed) as pool, progress_bars() as bars:
        reading = bars.add_task("Reading files", total=len(changed), visible=bool(changed))
        for report in read_files(archive, pool, changed):
            reports.append(report)
            bars.advance(reading)
        drain_spool(archive)
        regroup(archive)
        read = [each.path for each in (*reports, *unchanged)]
        assign_own_user(archive, among_watched(settings, read) if paths else read)
        revised = {str(each.session_id) for report in reports for each in report.stored if each.is_change}
        total = len(revised)
        building = bars.add_task("Building cards", total=total, visible=bool(total))
        cardless = build_owed_cards(archive, pool, lambda left: bars.update(building, completed=max(total - left, 0)))
    files = [*(_tallied(each, was_read=True) for each in reports), *map(_tallied, unchanged)]
    tally = tally_of(files, paths, f"{NO_KNOWN_HARNESS} ({', '.join(sorted(all_harnesses()))})")
    if as_json:
        say_json(tally)
    require_files(tally)
    if not as_json:
        print_tally(tally)
    if unbuilt := len(cardless & revised):
        raise BackbriefError(f"{counted(unbuilt, 'card')} could not be built. `backbrief status` says why.")
    if tally["errors"]:
        raise BackbriefError(f"{counted(len(tally['errors']), 'file')} could not be read. The rest is imported.")


def _tallied(report: FileReport, *, was_read: bool = False) -> TalliedFile:
    batches = [(each.session_id, each.result, each.events) for each in report.stored]
    return TalliedFile(report.path, was_read, report.passed_over, report.error, batches)
