"""Reads every session in a folder of transcripts, with no services, for the benchmarks that need their evidence."""

from dataclasses import dataclass
from pathlib import Path

from backbrief.core.card.evidence import Subagent, gather
from backbrief.core.entries import LoadedSession, load_sessions
from backbrief.core.redact import Redactor
from backbrief.harnesses.discovery import find_files
from backbrief.harnesses.incremental import read_batches, starting_point
from backbrief.harnesses.registry import recognise
from backbrief.schemas.event import Entry
from backbrief.schemas.evidence import Evidence


@dataclass
class CorpusSession:
    name: str
    """`harness/native id`, or for a benchmark run `outcomes/file name`."""
    entries: list[Entry]
    subagents: list[Subagent]
    evidence: Evidence
    is_subagent: bool


def corpus_sessions(folder: Path) -> list[CorpusSession]:
    redact = Redactor().redact
    loaded: dict[str, LoadedSession] = {}
    for path in find_files([folder]):
        if harness := recognise(path):
            for session in load_sessions(read_batches(path, harness, starting_point(path, harness, None), redact)):
                is_run = path.parent.name == "outcomes"
                name = f"outcomes/{path.name}" if is_run else f"{session.harness}/{session.info.native_id}"
                loaded.setdefault(name, session)
    found = []
    for name, session in loaded.items():
        subagents = [
            Subagent(each.info.native_id, each.info.title, each.entries)
            for each in loaded.values()
            if each.info.subagent and each.info.parent_native_id == session.info.native_id
        ]
        evidence = gather(session.entries, subagents, cwd=session.info.cwd)
        found.append(CorpusSession(name, session.entries, subagents, evidence, session.info.subagent))
    return found
