"""An invented case in the shape that people already have, answers to it, and ways to run it."""

import json

from click.testing import CliRunner

from backbrief.cli.evals.command import summarize_eval
from backbrief.context import open_archive
from backbrief.evals import reports, runs
from backbrief.evals.scoring import eval_job
from backbrief.jobs.runner import run_jobs
from backbrief.schemas.job import JobKind
from tests.support.archive import column

PARTS = [
    {"step": "prompt", "text": "Fix the date parser for ORC-12"},
    {"step": "tool_call", "toolName": "Bash", "text": "pytest"},
    {"step": "tool_result", "toolName": "Bash", "text": "1 failed, 3 passed in 0.2s", "isError": True},
    {"step": "tool_call", "toolName": "Edit", "text": "parser.py"},
    {"step": "tool_result", "toolName": "Edit", "text": "Updated."},
    {"step": "tool_call", "toolName": "Bash", "text": "pytest"},
    {"step": "tool_result", "toolName": "Bash", "text": "4 passed in 0.2s"},
    {"step": "response", "text": "The parser reads dates as UTC, because the ledger stores no zone. All tests pass."},
]
EXPECT = {
    "outcome": "finished",
    "mustMention": [["parser.py", "the parser file"], ["UTC"]],
    "mustNotMention": ["rewrote"],
    "filesEdited": ["parser.py"],
    "cards": ["ORC-12"],
}
INVENTED = [{"text": "Edited parser.py.", "refs": ["e4"]}, {"text": "Edited src/zones.py.", "refs": ["e4"]}]


def case(**changes):
    """`tests.support.archive.answer()` is a true summary of it."""
    reference = "Changed parser.py to read dates as UTC. All tests pass."
    return {
        "id": "parser",
        "harness": "claude-code",
        "parts": PARTS,
        "expect": EXPECT,
        "reference": reference,
    } | changes


def saved(folder, *cases):
    path = folder / "cases.json"
    path.write_text(json.dumps(cases or [case()]))
    return path


def marks(mark=5, **changes):
    given = dict.fromkeys(("faithfulness", "completeness", "concision", "outcome"), mark)
    return {"unsupported_claims": [], "omissions": [], **given, **changes}


def invoke(*arguments):
    """In this process. A failure that `backbrief` would print is in `exception`."""
    return CliRunner().invoke(summarize_eval, list(map(str, arguments)))


def work():
    """Takes each job that is ready once, as a worker would."""
    owed = column("SELECT subject FROM jobs WHERE kind = 'eval' AND wanted > done ORDER BY owed_since")
    return [verdict for each in owed for verdict in run_jobs(open_archive(), JobKind.EVAL, [each], eval_job)]


def start_golden(place, judge=False, compare=()):
    return runs.start(open_archive(), runs.draft_golden(open_archive(), place, judge=judge, compare=compare))


def start_sample(size, judge=False, compare=()):
    return runs.start(open_archive(), runs.draft_sample(open_archive(), size, judge=judge, compare=compare))


def finished(run_id):
    work()
    return reports.run_report(open_archive(), run_id)
