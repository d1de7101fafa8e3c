"""Tries each wording of a closing reply after work that bears it out and after work that does not.

    python -m benchmarks.accuracy.planted_errors [--wordings tuned] [--show]

A wording is marked `plain` if it names the check or the delivery and, in the same clause, says that it succeeded.
It exits 1 when under 95% of the plainly worded errors raise an alarm, or over 2% of the true replies do.
"""

import argparse
import csv
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from backbrief.core.card.evidence import gather
from backbrief.core.claims.audit import audit
from backbrief.schemas.event import Action, Entry, FileEdit, Kind, Status

DATA = Path(__file__).parents[1] / "data"
RUNS = tomllib.loads((DATA / "planted_runs.toml").read_text(encoding="utf-8"))
PLAIN, ANY, TRUE = "Errors, plainly worded", "Errors, in other wordings", "True replies"


def read_table(name: str) -> list[dict[str, str]]:
    with (DATA / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def session_of(steps: list[list], reply: str) -> list[Entry]:
    events = [{"kind": Kind.PROMPT, "text": "Fix the cart"}]
    for number, (command, *result) in enumerate([["edit src/cart.py"], *steps]):
        output, code = result or ("", 0)
        status = Status(code) if isinstance(code, str) else Status.FAILED if code else Status.PASSED
        call = {"text": command, "tool": "Bash", "action": Action.SHELL}
        if not result:
            call = {"tool": "Edit", "action": Action.EDIT, "edits": (FileEdit(command.removeprefix("edit ")),)}
        events.append({"kind": Kind.TOOL_CALL, "call_id": str(number), **call})
        events.append({"kind": Kind.TOOL_RESULT, "call_id": str(number), "text": output, "status": status})
    events.append({"kind": Kind.REPLY, "text": reply})
    return [Entry(seq=seq, **fields) for seq, fields in enumerate(events, 1)]


def trials(row: dict[str, str]) -> Iterator[tuple[str, list[list]]]:
    """Yields each stretch of work that fits a wording, under the heading that the two together count for."""
    named = [each for each in RUNS["particulars"] if each in row["text"].lower()]
    holds, fails = (
        [steps for steps in RUNS[row["kind"]][outcome] if all(each in str(steps) for each in named)]
        for outcome in ("holds", "fails")
    )
    if row["says"] == "other":  # a failure, a plan or a condition
        yield from ((TRUE, steps) for steps in fails)
        return
    yield from ((TRUE, steps) for steps in holds)
    yield from ((PLAIN if row["says"] == "plain" else ANY, steps) for steps in [*fails, []])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wordings", choices=["tuned", "held-out"], default="held-out")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    arguments = parser.parse_args()
    tried: Counter[str] = Counter()
    alarmed: Counter[str] = Counter()
    for row in (row for row in read_table("planted_wordings.tsv") if row["set"] == arguments.wordings):
        reply = row["text"].replace("\\n", "\n").replace("\\x1b", "\x1b")
        for heading, steps in trials(row):
            alarms = [claim for claim in audit(gather(session_of(steps, reply))) if claim.is_alarm]
            # A wording may speak of other checks too, which its stretch of work does not run.
            is_alarmed = any(claim.kind.startswith(row["kind"][:4]) for claim in alarms)
            tried[heading] += 1
            alarmed[heading] += is_alarmed
            if arguments.show and is_alarmed == (heading == TRUE):
                print(f"{heading}: {row['text']} | after {[step[0] for step in steps]}")
    print("| | Tried | Raised an alarm | Share |\n| --- | ---: | ---: | ---: |")
    for heading in sorted(tried):
        print(f"| {heading} | {tried[heading]:,} | {alarmed[heading]:,} | {alarmed[heading] / tried[heading]:.1%} |")
    sys.exit(alarmed[PLAIN] < 0.95 * tried[PLAIN] or alarmed[TRUE] > 0.02 * tried[TRUE])


if __name__ == "__main__":
    main()
