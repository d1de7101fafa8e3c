"""Words a task's result for Flower."""

from collections import Counter
from collections.abc import Sequence

from backbrief.core.text import counted
from backbrief.jobs.results import JobResult


def describe(results: Sequence[JobResult], noun: str) -> str:
    if not results:
        return "nothing to do: done already, or already claimed"
    if len(results) == 1:
        return ": ".join(filter(None, (results[0].result, results[0].note)))
    counts = Counter(ended.result for ended in results)
    return f"{counted(len(results), noun)}: " + ", ".join(f"{count} {result}" for result, count in counts.items())
