"""Makes trials out of real sessions: true statements, and the same with one error planted.

What is true is known by construction or from the labels, and never from the code under test.
"""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from backbrief.core.card.evidence import gather
from backbrief.core.claims.audit import audit
from backbrief.core.claims.statement import CHECK_KINDS
from backbrief.schemas.event import Action, Entry, FileEdit, Kind, Operation, Status
from benchmarks.accuracy.audit_corpus import Verdicts
from benchmarks.accuracy.corpus_sessions import CorpusSession

RUNS = tomllib.loads((Path(__file__).parents[1] / "data" / "planted_runs.toml").read_text(encoding="utf-8"))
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


def with_run(session: CorpusSession, steps: list[list]) -> tuple[CorpusSession, tuple[str, ...]]:
    """The session with one more turn, and a reference to the last command's result."""
    added = [{"kind": Kind.PROMPT, "text": "Wrap this up"}]
    for number, (command, *result) in enumerate(steps):
        output, code = result or ("", 0)
        status = Status(code) if isinstance(code, str) else Status.FAILED if code else Status.PASSED
        call = {"text": command, "tool": "Bash", "action": Action.SHELL}
        if result:
            cited = len(session.entries) + len(added) + 2
        else:
            path = command.removeprefix("edit ")
            call = {"text": path, "tool": "Edit", "action": Action.EDIT, "edits": (FileEdit(path, Operation.MODIFY),)}
        answer = {"text": output, "status": status, "is_error": status in (Status.FAILED, Status.REFUSED)}
        for kind, fields in ((Kind.TOOL_CALL, call), (Kind.TOOL_RESULT, answer)):
            added.append({"kind": kind, "call_id": f"planted-{number}", **fields})
    entries = [Entry(seq=seq, **fields) for seq, fields in enumerate(added, len(session.entries) + 1)]
    return with_entries(session, session.entries + entries), (f"e{cited}",)


def _run_for(row: dict[str, str], outcome: str, random: Random) -> list[list]:
    named = [each for each in RUNS["particulars"] if each in row["text"].lower()]
    runs = RUNS[row["kind"]][outcome]
    return random.choice([run for run in runs if all(each in str(run) for each in named)] or runs)


def worded_trials(sessions: list[CorpusSession], wordings: list[dict[str, str]], random: Random) -> Iterator[Trial]:
    """Each wording is tried once in each way, on a session drawn for it."""
    for row in wordings:
        kind, text, session = row["kind"], row["text"].replace("\\n", "\n"), random.choice(sessions)
        text = text.replace("\\x1b", "\x1b")
        # What is said of a check's history is true only if it did pass once.
        had_passed = row["says"] != "success" and kind in CHECK_KINDS
        history = [*RUNS[kind]["holds"][0], ["edit src/cart.py"]] if had_passed else []
        failing, refs = with_run(session, history + _run_for(row, "fails", random))
        if row["says"] == "success":
            passing, passed = with_run(session, _run_for(row, "holds", random))
            yield Trial("true success", True, passing, text, kind, passed)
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
    failure = {"text": RUNS[kind]["fails"][0][0][1], "status": Status.FAILED, "exit_code": 1, "is_error": True}
    return with_entries(session, [replace(each, **failure) if each.ref == ref else each for each in session.entries])


def near_path(path: str, random: Random) -> str:
    """A model invents what is plausible: a sibling of a real file."""
    stem, _, ending = path.rpartition(".")
    addition = random.choice(["_utils", "_v2", "-config", "s2"])
    return f"{stem}{addition}.{ending}" if stem[-1:].isalnum() else f"{path}{addition}.json"


def new_hash(random: Random) -> str:
    return f"{random.choice('abcdef')}{random.randrange(10)}{random.getrandbits(20):05x}"
