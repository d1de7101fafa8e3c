"""The parts of `summarize-eval` that use the archive and the fleet."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from backbrief.cli.connect import local_archive
from backbrief.cli.output import local_time, say, say_json, say_table, warn
from backbrief.cli.progress import progress_bars
from backbrief.cli.summaries.cancel import withdrawing_on_interrupt
from backbrief.context import Archive
from backbrief.core.text import counted
from backbrief.evals import reports, runs
from backbrief.evals.case_files import default_folder, record_case_file
from backbrief.evals.export import case_from_session
from backbrief.jobs import broker, follow
from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.eval import CaseStatus, Report
from backbrief.schemas.job import ROUTES, JobKind
from backbrief.settings import Settings

_QUEUE = ROUTES[JobKind.EVAL].queue
_LINES_IN_A_LOG = 10


def run(settings: Settings, cases: Path | int, *, judge: bool, compare: Sequence[str]) -> Report:
    """Starts an eval run and follows it. `cases` is where golden cases are, or the size of a sample."""
    archive = local_archive(settings)
    if isinstance(cases, int):
        draft = runs.draft_sample(archive, cases, judge=judge, compare=compare)
    else:
        draft = runs.draft_golden(archive, cases, judge=judge, compare=compare)
    broker.require_worker(archive, _QUEUE)
    with withdrawing_on_interrupt(archive, JobKind.EVAL) as subjects:
        subjects += [row["id"] for row in draft.rows]
        return _follow(archive, runs.start(archive, draft))


def resume(settings: Settings, name: str) -> Report:
    archive = local_archive(settings)
    run_id = runs.find(archive, name)
    if not (left := runs.unfinished(archive, run_id)):
        return reports.run_report(archive, run_id)
    broker.require_worker(archive, _QUEUE)
    with withdrawing_on_interrupt(archive, JobKind.EVAL) as subjects:
        subjects += left
        runs.resume(archive, run_id)
        return _follow(archive, run_id)


def list_runs(settings: Settings, *, as_json: bool) -> None:
    listings = reports.list_runs(local_archive(settings))
    if as_json:
        say_json([each.model_dump(mode="json") for each in listings])
        return
    if not listings:
        warn("There is no eval run yet. Start one with --golden or --sample N.")
        return
    rows = (
        (
            str(each.id)[:8],
            local_time(each.created_at),
            f"{each.scored}/{each.cases}",
            each.waiting,
            " vs ".join("-" if mean is None else f"{mean:.2f}" for mean in each.means),
            " vs ".join(each.arms) or "stored",
            "yes" if each.judged else "no",
            f"{each.mode} ({each.source})",
        )
        for each in listings
    )
    headings = ("RUN", "BEGUN", "SCORED", "WAITING", "MEAN", "WRITER", "JUDGE", "CASES")
    say_table(headings, rows, numeric=("SCORED", "WAITING"))


def add_case(settings: Settings, session: str, folder: Path | None, out: Path | None, *, as_json: bool) -> None:
    archive = local_archive(settings)
    case = case_from_session(archive, session)
    path = out or (folder or default_folder(settings.home)) / f"{case['id']}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(json.dumps(case, indent=2, ensure_ascii=False) + "\n")
    except FileExistsError:
        raise BackbriefError(f"{path} exists already, and may hold your edits. Delete it, or pass --out.") from None
    record_case_file(archive, UUID(case["session"]), path)
    if as_json:
        say_json({"id": case["id"], "path": path, "local_only": case.get("localOnly", False)})
    else:
        say(str(path))
    warn(f"{case['note']} Secrets are redacted, but read it before you share it.")


def _follow(archive: Archive, run_id: UUID) -> Report:
    left = [key for key, result in runs.unfinished(archive, run_id).items() if result.status is CaseStatus.WAITING]
    warn(f"Run {str(run_id)[:8]}: {counted(len(left), 'case')} to go. `backbrief scale {_QUEUE} N` runs N at once.")
    with _telling_how_to_resume(run_id), progress_bars() as bars:
        following = follow.follow(archive, JobKind.EVAL, left)
        ended = []
        for each in bars.track(following, total=len(left), description="Grading"):
            ended.append(each)
            # A log gets no bar until the end, and a run can take an hour.
            if not bars.console.is_terminal and len(ended) % -(-len(left) // _LINES_IN_A_LOG) == 0:
                warn(f"{len(ended)} of {len(left)}")
    if broken := [each for each in ended if each.result in ("error", "parked")]:
        warn(f"{counted(len(broken), 'case')} met an error: {broken[0].note}")
    if capped := [each for each in ended if each.result == "capped"]:
        warn(f"{counted(len(capped), 'case is', 'cases are')} waiting for a daily cap to lift: {capped[0].note}")
    return reports.run_report(archive, run_id)


@contextmanager
def _telling_how_to_resume(run_id: UUID) -> Iterator[None]:
    try:
        yield
    except BaseException:
        warn(f"To take the run up again: backbrief summarize-eval --resume {str(run_id)[:8]}")
        raise
