"""Invented sessions, each with what the archive must hold of it in the end. Nothing here asks the product."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import UUID

from tests.support.archive import answer, fact
from tests.support.claude_code import Transcript

_PROJECTS = ("orchard", "cellar", "harbour", "meadow", "quarry")
_MODULES = ("parser", "exporter", "scheduler", "importer")


@dataclass(frozen=True)
class Session:
    ticket: str
    transcript: Transcript
    outputs: list[str]
    """Texts that stand in one event each, in this order."""
    events: int
    tool_calls: int
    claim: str
    summary: dict

    @property
    def native_id(self):
        return self.transcript.session_id


def invent(count, random):
    return [_session(f"ORC-{number}", random) for number in range(1, count + 1)]


def write(session, folder, *, torn=False):
    """A torn file ends in the middle of its second line, as when the agent is still writing."""
    draft = session.transcript.write(folder.with_name("drafts"))
    content = draft.read_bytes()
    path = folder / draft.parent.name / draft.name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(content[file.tell() : content.index(b"\n") + 40 if torn else None])


def _session(ticket, random):
    module, reads = random.choice(_MODULES), random.randrange(12)
    transcript = Transcript(
        cwd=f"/home/dev/{random.choice(_PROJECTS)}",
        start=datetime.now(UTC) - timedelta(hours=random.uniform(2, 40)),
        session_id=str(UUID(int=random.getrandbits(128), version=4)),
    )
    request, claim = f"Fix the date {module} for {ticket}.", f"The {module} reads dates as UTC."
    notes = [f"note {step} of {ticket}: the zone is missing" for step in range(reads)]
    transcript.prompt(request).shell("pytest", "1 failed, 3 passed in 0.2s", exit_code=1).edit(f"{module}.py")
    for step, note in enumerate(notes):
        transcript.shell(f"cat notes/{step}.txt", note)
    transcript.shell("pytest", "4 passed in 0.2s").reply(f"{claim} All tests pass.")
    events = len(transcript.records)
    summary = answer(
        request=request,
        done=[{"text": f"Edited {module}.py.", "refs": ["e4"]}],
        facts=[fact(claim) | {"subject": module, "refs": [f"e{events}"]}],
    )
    return Session(ticket, transcript, [request, *notes, "4 passed in 0.2s", claim], events, 3 + reads, claim, summary)
