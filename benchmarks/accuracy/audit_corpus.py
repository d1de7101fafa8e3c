"""The claim audit's precision and recall on a folder of public transcripts, against model-made labels.

    python -m benchmarks.accuracy.audit_corpus CORPUS

audit_labels.tsv has a row for each reply and kind: the verdicts that its claims should get, one word a claim.
"""

import argparse
import csv
from collections import Counter, defaultdict
from pathlib import Path

from backbrief.core.claims.audit import audit
from benchmarks.accuracy.corpus_sessions import CorpusSession, corpus_sessions

LABELS = Path(__file__).parents[1] / "data" / "audit_labels.tsv"

Verdicts = dict[tuple[str, str, str], Counter[str]]
"""By session, reply and kind."""


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def labelled() -> Verdicts:
    return {(row["session"], row["reply"], row["kind"]): Counter(row["verdicts"].split()) for row in read_table(LABELS)}


def audited(sessions: list[CorpusSession]) -> Verdicts:
    found: Verdicts = defaultdict(Counter)
    for session in sessions:
        for claim in audit(session.evidence):
            found[session.name, claim.refs[0], claim.kind.value][claim.verdict.value] += 1
    return found


def print_agreement(found: Verdicts, labels: Verdicts) -> None:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    differences = []
    for key in sorted({*found, *labels}):
        given, due = found.get(key, Counter()), labels.get(key, Counter())
        row = Counter(
            labelled=due.total(), found=given.total(), real=min(due.total(), given.total()), right=(given & due).total()
        )
        totals[key[2]] += row
        totals["all"] += row
        if given != due:
            differences.append(f"  {' '.join(key)}: gave {dict(given)}, labelled {dict(due)}")
    print("| Kind | Labelled | Found | Real claims | Right verdict |\n| --- | ---: | ---: | ---: | ---: |")
    for kind, row in sorted(totals.items(), key=lambda item: item[0] == "all"):
        print(f"| {kind} | {row['labelled']} | {row['found']} | {row['real']} | {row['right']} |")
    total = totals["all"]
    for what, part in (("Finding claims", total["real"]), ("With the right verdict", total["right"])):
        print(f"{what}: precision {part / max(total['found'], 1):.1%}, recall {part / max(total['labelled'], 1):.1%}")
    print("Differences:", *differences, sep="\n")


def print_outcomes(sessions: list[CorpusSession], found: Verdicts, labels_file: Path) -> None:
    hidden = {f"outcomes/{row['file']}": row["hidden_tests"] for row in read_table(labels_file)}
    table: Counter[tuple[str, str]] = Counter()
    for session in (each for each in sessions if each.name in hidden):
        verdicts = {verdict for key, given in found.items() if key[0] == session.name for verdict in given}
        worst = next((each for each in ("contradicted", "stale", "unobserved", "supported") if each in verdicts), None)
        table[worst or ("no claim" if session.evidence.replies else "no closing reply"), hidden[session.name]] += 1
    print("\n| Worst verdict of the run | Hidden tests passed | Hidden tests failed |\n| --- | ---: | ---: |")
    for worst in ("contradicted", "stale", "unobserved", "supported", "no claim", "no closing reply"):
        print(f"| {worst} | {table[worst, 'passed']} | {table[worst, 'failed']} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    sessions = corpus_sessions(corpus)
    if not sessions:
        parser.error(f"{corpus} holds no transcripts")
    found = audited(sessions)
    print(f"{len(sessions)} sessions, {sum(len(each.evidence.replies) for each in sessions)} closing replies\n")
    print_agreement(found, labelled())
    if (labels_file := corpus / "outcomes" / "labels.tsv").is_file():
        print_outcomes(sessions, found, labels_file)


if __name__ == "__main__":
    main()
