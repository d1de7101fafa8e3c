"""Invented messages, a summarizer that cites what it was shown, and a worker in the test's own process."""

import re

from backbrief.context import open_archive
from backbrief.conversations.rolling import roll_job
from backbrief.jobs.runner import run_jobs
from backbrief.schemas.job import JobKind
from tests.support.archive import column


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def calling(*ids, arguments='{"city": "Oslo"}'):
    calls = [{"id": each, "type": "function", "function": {"name": "weather", "arguments": arguments}} for each in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id, text="Rain all day."):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def turn(subject):
    return [user(f"Tell me about {subject}."), assistant(f"There is much to say on {subject}.")]


def answer(summary="They planned a trip.", **lists):
    empty = {name: [] for name in ("topics", "decisions", "action_items", "context", "open_questions", "facts")}
    return {"summary": summary, **empty, **lists}


def faithful(request):
    """Keeps the earlier topics, and adds one for the first new line."""
    earlier = re.findall(r"^\[(e\d+)\] topics: (.*)", request.user, re.MULTILINE)[-3:]
    new = re.search(r"<session>\n\[(e\d+)\] [^:]*: (.{0,40})", request.user).groups()
    return answer(topics=[{"text": text, "refs": [ref]} for ref, text in (*earlier, new)])


def work(steps=1_000):
    """Returns each step's result."""
    archive, results = open_archive(), []
    owed = "SELECT subject FROM jobs WHERE kind = 'roll' AND wanted > done"
    while len(results) < steps and (verdicts := run_jobs(archive, JobKind.ROLL, column(owed), roll_job)):
        results += [verdict.result for verdict in verdicts]
    return results
