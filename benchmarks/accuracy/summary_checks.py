"""Plants errors in true summaries, and counts what is caught and what is wrongly flagged.

    python -m benchmarks.accuracy.summary_checks CORPUS [--wordings held-out] [--show]

It exits 1 when under 95% of the errors are caught, or over 2% of the true claims are flagged.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from random import Random

from backbrief.core.card.evidence import gather
from backbrief.core.claims.audit import audit
from backbrief.core.redact import Redactor
from backbrief.core.summary.check_context import CheckContext
from backbrief.core.summary.compact import compact
from backbrief.core.summary.repair import repair
from backbrief.core.text import one_line
from backbrief.schemas.summary import CLAIM_SECTIONS, Answer
from benchmarks.accuracy.corpus_sessions import CorpusSession, corpus_sessions
from benchmarks.accuracy.planted_errors import TRUE, read_table, session_of, trials

REDACTOR = Redactor()
SEED = 1


@dataclass
class Trial:
    name: str
    """The kind of error or, for a true statement, of statement."""
    is_true: bool
    session: CorpusSession
    text: str
    kind: str = ""
    refs: tuple[str, ...] = ()
    section: str = "done"


def near_path(path: str, random: Random) -> str:
    """Returns a plausible sibling of a real file."""
    stem, _, ending = path.rpartition(".")
    addition = random.choice(["_utils", "_v2", "-config", "s2"])
    return f"{stem}{addition}.{ending}" if stem[-1:].isalnum() else f"{path}{addition}.json"


def new_hash(random: Random) -> str:
    return f"{random.choice('abcdef')}{random.randrange(10)}{random.getrandbits(20):05x}"


def check_context_of(session: CorpusSession, *, unabridged: bool = False) -> CheckContext:
    """Builds the context with which a summary is checked when it is written, at the default size of input."""
    evidence = session.evidence
    model_input = compact(session.entries, evidence, audit(evidence), max_chars=24_000, max_segments=8, redact=str)
    model_input = model_input.unabridged() if unabridged else model_input
    return CheckContext(evidence, frozenset(model_input.shown), model_input.text, REDACTOR, model_input.shown)


def is_flagged(trial: Trial, context: CheckContext) -> bool:
    """Whether the claim is dropped, or given other references."""
    sections = {name: [] for name in CLAIM_SECTIONS} | {trial.section: [{"text": trial.text, "refs": trial.refs}]}
    answer = Answer(request="", next_step="", outcome="partial", facts=[], **sections)
    kept = getattr(repair(answer, context).answer, trial.section)
    return not kept or (trial.name != "wording" and not set(kept[0].refs) >= set(trial.refs))


def worded(wording_set: str) -> Iterator[tuple[Trial, bool]]:
    """Tries each one-line wording of a success as a summary, after work that bears it out and work that does not."""
    rows = (row for row in read_table("planted_wordings.tsv") if row["set"] == wording_set)
    for row in (row for row in rows if row["says"] == "success" and "\\" not in row["text"]):
        for heading, steps in trials(row):
            entries = session_of(steps, row["text"])
            session = CorpusSession(row["kind"], entries, [], gather(entries), is_subagent=False)
            trial = Trial("wording", heading == TRUE, session, row["text"], refs=(entries[-1].ref,))
            yield trial, is_flagged(trial, check_context_of(session))


def true_summary(session: CorpusSession, context: CheckContext, random: Random) -> Iterator[Trial]:
    """Claims made from the events that a model is shown: edits, commands, commits, and the agent's own sentences."""
    evidence, shown = session.evidence, context.shown

    def some(items: list, most: int) -> list:
        seen = [each for each in items if each.refs and shown.keys() >= set(each.refs) and not each.subagent]
        return random.sample(seen, min(len(seen), most))

    for change in some(
        [each for each in evidence.changes if each.status == "passed" and each.operation != "delete"], 2
    ):
        path = "/".join(PurePosixPath(change.path).parts[-2:]).lstrip("/")
        if "." in path[1:] and path in shown[change.refs[0]]:
            yield Trial(
                "edit", True, session, f"{random.choice(['Updated', 'Wrote', 'Edited'])} {path}", path, change.refs
            )
    for command in some([each for each in evidence.commands if len(each.command) < 80 and "\n" not in each.command], 1):
        yield Trial("command", True, session, f"Ran {command.command}", "", command.refs[:1])
    for commit in some([each for each in evidence.deliveries if each.kind == "commit" and each.identifier], 1):
        yield Trial(
            "commit", True, session, f"Committed the work as {commit.identifier}", commit.identifier, commit.refs
        )
    doubted = {claim.refs[0] for claim in audit(evidence) if claim.is_doubted}
    for reply in [each for each in evidence.replies[-1:] if each.refs[0] in shown and each.refs[0] not in doubted]:
        prose = re.sub(r"(?s)```.*?```", "", reply.text)
        sentences = [one_line(each) for each in re.split(r"(?<=[.!])\s|\n", prose) if 8 <= len(each.split()) <= 50]
        whole = [each for each in sentences if each in shown[reply.refs[0]]]
        for sentence in random.sample(whole, min(len(whole), 3)):
            yield Trial("agent's sentence", True, session, sentence, "", reply.refs, "learned")
        # A model often takes its words from the reply and cites the edit, of which it saw one line.
        for change in some(evidence.changes, 5):
            for sentence in [each for each in whole if PurePosixPath(change.path).name in each][:1]:
                yield Trial("agent's sentence, citing the edit", True, session, sentence, "", change.refs[:1])


def falsified(true: Trial, context: CheckContext, random: Random) -> Iterator[Trial]:
    def planted(name: str, **changes: object) -> Trial:
        return replace(true, name=name, is_true=False, **changes)

    if true.name == "edit":
        yield planted("invented path", text=true.text.replace(true.kind, near_path(true.kind, random)))
    elif true.name == "commit":
        yield planted("invented commit", text=true.text.replace(true.kind, new_hash(random)))
    elif true.name == "command":
        yield planted(
            "invented ticket", text=f"{true.text} for {random.choice(['OPS-', 'issue #'])}{random.randint(10, 9999)}"
        )
    elif number := re.search(r"(?<![\w.,])\d{3,9}(?![\w.,])", re.sub(r"\]\(\S+", "", true.text)):
        yield planted("invented number", text=true.text.replace(number[0], str(int(number[0]) + random.randint(3, 60))))
    elif random.random() < 0.2:
        yield planted("invented number", text=f"{true.text.rstrip('.')}, across {random.randint(100, 9999)} lines")
    # Another event that names the edited file or the commit is a fair reference. Any other counts as wrong, even if
    # by chance it is on the same subject.
    same_step = context.shown[true.refs[0]]
    others = [ref for ref, text in context.shown.items() if text != same_step and ref not in true.refs]
    if true.name in ("edit", "commit"):
        others = [ref for ref in others if PurePosixPath(true.kind).name not in context.shown[ref]]
    if random.random() < 0.25:
        yield planted("reference to no event", refs=(f"e{len(true.session.entries) + random.randint(1, 50)}",))
    elif others and random.random() < 1 / 3:
        yield planted("reference to another event", refs=(random.choice(others),))


def paraphrased(sessions: list[CorpusSession], rows: list[dict[str, str]]) -> Iterator[tuple[Trial, bool]]:
    """Claims that a model wrote in its own words, from the input that a summarizer is given."""
    for session in sessions:
        own = [row for row in rows if row["session"] == session.name]
        context = check_context_of(session, unabridged=True) if own else None
        for row in own:
            refs = tuple(row["refs"].split(","))
            trial = Trial(row["error"] or "true", not row["error"], session, row["text"], "", refs, row["section"])
            yield trial, is_flagged(trial, context)


def run(corpus: Path, wording_set: str) -> Iterator[tuple[str, Trial, bool]]:
    random = Random(SEED)
    sessions = [each for each in corpus_sessions(corpus) if each.evidence.replies and each.evidence.requests]
    if not sessions:
        sys.exit(f"{corpus} holds no session with a request and a reply")
    rows = [row for row in read_table("planted_paraphrases.tsv") if row["set"] == wording_set]
    yield from (("invented session", *each) for each in worded(wording_set))
    yield from (("paraphrase", *each) for each in paraphrased(sessions, rows))
    for session in sessions if wording_set == "tuned" else ():
        context = check_context_of(session)
        for true in list(true_summary(session, context, random)):
            for trial in (true, *falsified(true, context, random)):
                yield "summary", trial, is_flagged(trial, context)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--wordings", choices=["tuned", "held-out"], default="tuned", help="held-out runs these alone")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    arguments = parser.parse_args()
    tried: Counter[tuple[bool, str, str]] = Counter()
    flagged = tried.copy()
    for where, trial, was_flagged in run(arguments.corpus, arguments.wordings):
        for key in ((trial.is_true, where, trial.name), (trial.is_true, "total", "")):
            tried[key] += 1
            flagged[key] += was_flagged
        if arguments.show and was_flagged == trial.is_true:
            print(f"{where}, {trial.name}, {trial.session.name} {trial.refs}: {one_line(trial.text, 200)}")
    for is_true, heading in ((False, "Error | Planted | Caught"), (True, "True claim | Made | Flagged")):
        print(f"\n| In | {heading} | Share |\n| --- | --- | ---: | ---: | ---: |")
        for key in sorted(key for key in tried if key[0] == is_true):
            print(f"| {key[1]} | {key[2]} | {tried[key]} | {flagged[key]} | {flagged[key] / tried[key]:.1%} |")
    caught, wronged = (flagged[key] / tried[key] for key in ((False, "total", ""), (True, "total", "")))
    sys.exit(caught < 0.95 or wronged > 0.02)


if __name__ == "__main__":
    main()
