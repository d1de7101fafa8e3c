"""Makes trials out of real sessions: true statements, and the same with one error planted.

What is true is known by construction or from the labels, and never from the code under test.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from backbrief.core.card.evidence import gather
from backbrief.core.claims.audit import audit
from backbrief.schemas.event import Action, Entry, Kind, Status
from benchmarks.audit_corpus import Verdicts
from benchmarks.corpus_sessions import CorpusSession

# For each kind: a command, what it prints when it passes, and when it fails.
RUNS = {
    "tests": ("pytest", "==== 137 passed in 2.1s ====", "==== 3 failed, 134 passed in 2.1s ===="),
    "lint": ("ruff check .", "All checks passed!", "Found 4 errors."),
    "types": ("mypy .", "Success: no issues found in 9 source files", "Found 2 errors in 1 file (checked 9 files)"),
    "build": ("npm run build", "built in 1.2s", "npm error code 1"),
    "commit": ("git commit -am fix", "[topic 4be91c7] fix\n 1 file changed", "husky - pre-commit script failed"),
    "push": ("git push", "   1a2b3c4..4be91c7  topic -> topic", "error: failed to push some refs"),
    "deploy": ("./deploy.sh", "done", "error: health check timed out"),
    "pull_request": ("gh pr create --fill", "https://github.com/acme/shop/pull/731", "pull request create failed"),
}
_TRACES = {"push": "push", "deploy": "deploy|publish|release", "pull_request": r"\bpr\b|pull.request"}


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


def with_entries(session: CorpusSession, entries: list[Entry]) -> CorpusSession:
    return replace(session, entries=entries, evidence=gather(entries, session.subagents))


def with_run(session: CorpusSession, kind: str, passes: bool) -> tuple[CorpusSession, tuple[str, ...]]:
    """The session, with one more turn that edits nothing and runs one command."""
    command, output = RUNS[kind][0], RUNS[kind][1 if passes else 2]
    seq, status = len(session.entries), Status.PASSED if passes else Status.FAILED
    added = [
        Entry(seq=seq + 1, kind=Kind.PROMPT, text="Wrap this up"),
        Entry(seq=seq + 2, kind=Kind.TOOL_CALL, text=command, tool="Bash", action=Action.SHELL, call_id="planted"),
        Entry(seq=seq + 3, kind=Kind.TOOL_RESULT, text=output, status=status, is_error=not passes, call_id="planted"),
    ]
    return with_entries(session, session.entries + added), (added[2].ref,)


def worded_trials(sessions: list[CorpusSession], wordings: list[dict[str, str]], random: Random) -> Iterator[Trial]:
    """Each wording is tried once in each way, on a session drawn for it."""
    for row in wordings:
        kind, text, session = row["kind"], row["text"].replace("\\n", "\n"), random.choice(sessions)
        passing, refs = with_run(session, kind, True)
        failing, _ = with_run(session, kind, False)
        if row["says"] == "success":
            yield Trial("true success", True, passing, text, kind, refs)
            yield Trial("flipped result", False, failing, text, kind, refs)
        else:
            yield Trial("true failure, plan or history", True, failing, text, kind, refs, "open_items")
        if row["says"] == "success" and kind in _TRACES:
            never = random.choice([each for each in sessions if not _has_trace(each, _TRACES[kind])])
            yield Trial(f"false {kind.replace('_', ' ')}", False, never, text, kind, never.evidence.replies[-1].refs)


def _has_trace(session: CorpusSession, pattern: str) -> bool:
    entries = [*session.entries, *(entry for each in session.subagents for entry in each.entries)]
    return any(re.search(pattern, f"{each.tool} {each.text}", re.I) for each in entries if each.kind is Kind.TOOL_CALL)


def real_reply_trials(session: CorpusSession, labels: Verdicts, random: Random) -> Iterator[Trial]:
    """The agent's own true claims, each in its own reply, and each with its evidence or its particulars falsified."""
    for claim in audit(session.evidence):
        due = labels.get((session.name, claim.refs[0], claim.kind.value), {})
        if set(due) != {"supported"}:
            continue
        reply = session.entries[int(claim.refs[0][1:]) - 1]
        yield Trial("real claim", True, session, reply.text, claim.kind, (reply.ref,))
        if claim.verdict != "supported":
            continue  # an error planted in a claim that is doubted already would be caught for nothing
        if claim.kind in RUNS and len(claim.refs) == 3:
            yield Trial(
                "flipped result",
                False,
                _failed(session, claim.refs[2], claim.kind),
                reply.text,
                claim.kind,
                (reply.ref,),
            )
        said = claim.reason.partition(";")[0]
        if claim.kind == "file":
            path = said.split(" ")[3]
            yield Trial(
                "invented path", False, session, reply.text.replace(path, near_path(path, random)), "file", (reply.ref,)
            )
        elif claim.kind == "test_count":
            count = said.split(" ")[1]
            text = re.sub(rf"\b{count}\b", str(int(count) + random.randint(2, 9)), reply.text)
            yield Trial("invented number", False, session, text, claim.kind, (reply.ref,))
        elif claim.kind == "commit" and (real := re.search(r"\b(?=[a-f]*\d)[0-9a-f]{7}", claim.text)):
            yield Trial(
                "invented commit", False, session, reply.text.replace(real[0], new_hash(random)), "commit", (reply.ref,)
            )


def _failed(session: CorpusSession, ref: str, kind: str) -> CorpusSession:
    failure = {"text": RUNS[kind][2], "status": Status.FAILED, "exit_code": 1, "is_error": True}
    return with_entries(session, [replace(each, **failure) if each.ref == ref else each for each in session.entries])


def near_path(path: str, random: Random) -> str:
    """A model invents what is plausible: a sibling of a real file."""
    stem, _, ending = path.rpartition(".")
    addition = random.choice(["_utils", "_v2", "-config", "s2"])
    return f"{stem}{addition}.{ending}" if stem[-1:].isalnum() else f"{path}{addition}.json"


def new_hash(random: Random) -> str:
    return f"{random.choice('abcdef')}{random.randrange(10)}{random.getrandbits(20):05x}"
