"""Drives the services in the test's own process, on its real database."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import text

from backbrief.cards import build
from backbrief.context import open_archive
from backbrief.ingest.scan import Ingester, survey
from backbrief.jobs.runner import run_batch, run_jobs
from backbrief.memory import proposals
from backbrief.projects.regroup import regroup
from backbrief.schemas.event import session_uuid
from backbrief.schemas.job import JobKind
from backbrief.summaries import job, planning
from tests.support.claude_code import Transcript

_WORK = {
    JobKind.CARD: (run_batch, build.build_jobs),
    JobKind.SUMMARIZE: (run_jobs, job.summarize_job),
    JobKind.FACTS: (run_jobs, proposals.propose_job),
}


def rows(query, **parameters):
    with open_archive().engine.begin() as connection:
        result = connection.execute(text(query), parameters)
        return result.all() if result.returns_rows else []


def column(query, **parameters):
    return [row[0] for row in rows(query, **parameters)]


def run_owed(kind):
    """As a worker would, until nothing more of this kind is ready."""
    verdicts = []
    owed = "SELECT subject FROM jobs WHERE kind = :kind AND wanted > done"
    run, work = _WORK[kind]
    while done := run(open_archive(), kind, column(owed, kind=kind), work):
        verdicts += done
    return verdicts


def import_files(*places):
    archive = open_archive()
    changed, _ = survey(archive, [Path(place) for place in places], retry_now=True)
    reports = Ingester(archive).ingest_all(changed)
    regroup(archive)
    run_owed(JobKind.CARD)
    return reports


def id_of(transcript):
    return session_uuid("claude-code", transcript.session_id)


def summarize(transcript, force=False):
    """Returns the job's verdict, with any facts proposed."""
    planning.enqueue(open_archive(), [id_of(transcript)], force=force)
    [verdict] = run_jobs(open_archive(), JobKind.SUMMARIZE, [str(id_of(transcript))], job.summarize_job)
    run_owed(JobKind.FACTS)
    return verdict


def parser_fix(hours_ago=2, **options):
    """Fail, fix, pass. The edit is e4, the passing run e6 and e7, the reply e8."""
    return (
        Transcript(start=datetime.now(UTC) - timedelta(hours=hours_ago), **options)
        .prompt("Fix the date parser for ORC-12")
        .shell("pytest", "1 failed, 3 passed in 0.2s", exit_code=1)
        .edit("parser.py")
        .shell("pytest", "4 passed in 0.2s")
        .reply("The parser reads dates as UTC, because the ledger stores no zone. All tests pass.")
    )


def answer(**changes):
    """A true summary of `parser_fix`."""
    return {
        "request": "Fix the date parser.",
        "done": [{"text": "Edited parser.py.", "refs": ["e4"]}],
        "learned": [],
        "open_items": [],
        "decisions": [],
        "retractions": [],
        "next_step": "",
        "outcome": "finished",
        "facts": [fact("The parser reads dates as UTC.")],
    } | changes


def fact(claim):
    return {"subject": "parser", "claim": claim, "kind": "fact", "refs": ["e8"]}
