"""Words a task's result for Flower."""

from collections import Counter
from collections.abc import Sequence

from backbrief.core.text import counted
from backbrief.services.work import Verdict


def describe(verdicts: Sequence[Verdict], noun: str) -> str:
    if not verdicts:
        return "nothing to do: done already, or in other hands"
    if len(verdicts) == 1:
        return ": ".join(filter(None, (verdicts[0].result, verdicts[0].note)))
    results = Counter(verdict.result for verdict in verdicts)
    return f"{counted(len(verdicts), noun)}: " + ", ".join(f"{count} {result}" for result, count in results.items())
