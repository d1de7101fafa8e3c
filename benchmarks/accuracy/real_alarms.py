"""Counts the audit's right and wrong alarms on a folder of real sessions, against labels.

    python -m benchmarks.accuracy.real_alarms SESSIONS LABELS.json [MORE_LABELS.json]

A file of labels is an array of {"native_id", "reply_uuid", "kind", "want"}. `reply_uuid` is the transcript record that
holds the claim, or its reference, such as "e17". `want` is a verdict, "refuted later" or "no claim". A label whose
`why` begins "right, but" is a true doubt that need not be raised.

An alarm with no label is printed, to be read and labelled, and counts as wrong. It exits 1 on over 3 wrong alarms in
100 sessions, or on any wrong `contradicted`.
"""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path

from backbrief.core.claims.audit import audit
from backbrief.schemas.card import AuditedClaim
from backbrief.schemas.event import Entry, Kind
from benchmarks.accuracy.corpus_sessions import corpus_sessions

REFUTED = "refuted later"
DOUBTS = ("contradicted", "stale", "unobserved")


def reply_ref(entries: list[Entry], record: str) -> str | None:
    if re.fullmatch(r"e\d+", record):
        return record
    return next((e.ref for e in entries if e.kind is Kind.REPLY and record in (e.native_id or "")), None)


def findings(claim: AuditedClaim) -> set[tuple[str, str, str]]:
    """Returns what a claim says, in the labels' terms."""
    said = [claim.verdict.value, *([REFUTED] if claim.refuted_by else [])]
    return {(claim.refs[0], claim.kind.value, each) for each in said}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("labels", type=Path, nargs="+")
    arguments = parser.parse_args()
    labels = [label for path in arguments.labels for label in json.loads(path.read_text(encoding="utf-8-sig"))]
    count: Counter[str] = Counter()
    for session in (each for each in corpus_sessions(arguments.sessions) if not each.is_subagent):
        wanted = {
            (reply_ref(session.entries, label["reply_uuid"]), label["kind"], label["want"]): label
            for label in labels
            if session.name.endswith(f"/{label['native_id']}")
        }
        claims = audit(session.evidence)
        count.update(sessions=1, claims=len(claims))
        for claim in (claim for claim in claims if claim.is_doubted):
            is_right = any(each in wanted for each in findings(claim) if each[2] != "supported")
            count.update(alarms=1, open=claim.is_alarm, wrong=not is_right)
            count.update({"contradicted": 1, "wrong contradicted": not is_right} if claim.label == DOUBTS[0] else {})
            if not is_right:
                print(f"Wrong or unlabelled: {session.name}, {claim.kind}, {claim.label}: {claim.reason}")
        found = {each for claim in claims for each in findings(claim)}
        for key, label in wanted.items():
            if key[2] == REFUTED or (key[2] in DOUBTS and not label.get("why", "").startswith("right, but")):
                name = REFUTED if key[2] == REFUTED else "due"
                count.update({name: 1, f"{name} raised": key in found})
    if not count["sessions"]:
        sys.exit(f"{arguments.sessions} holds no session")
    rate = 100 * count["wrong"] / count["sessions"]
    print(f"{count['sessions']} sessions, {count['claims']} claims")
    print(f"Alarms: {count['alarms']}, of which later work did not overtake {count['open']}")
    print(f"Wrong: {count['wrong']}, or {rate:.1f} in 100 sessions")
    print(f"Wrong `contradicted`: {count['wrong contradicted']} of {count['contradicted']}")
    print(f"Labelled doubts raised: {count['due raised']} of {count['due']}")
    print(f"Labelled refutations caught: {count[f'{REFUTED} raised']} of {count[REFUTED]}")
    sys.exit(rate > 3 or count["wrong contradicted"] > 0)


if __name__ == "__main__":
    main()
