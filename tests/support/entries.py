"""Writes invented sessions as ledger entries, a step at a time.

session = Transcript().prompt("Fix it").shell("pytest", "1 failed in 0.1s", exit_code=1).reply("All tests pass.")
gather(session.entries)
"""

from datetime import UTC, datetime, timedelta

from backbrief.core.card.build import build_card
from backbrief.schemas.card import About, SessionUsage
from backbrief.schemas.event import Action, Entry, FileEdit, Kind, Operation, Status, session_uuid

START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)


class Transcript:
    """Each step takes any field of `Entry` as a keyword. Entries are ten seconds apart, unless `start` is None."""

    def __init__(self, start=START):
        self.entries = []
        self._now = start
        self._last_call_id = None

    def add(self, kind, text="", **fields):
        self.entries.append(Entry(**{"seq": len(self.entries) + 1, "at": self._now, **fields}, kind=kind, text=text))
        return self.wait(seconds=10)

    def wait(self, **span):
        self._now = self._now and self._now + timedelta(**span)
        return self

    def prompt(self, text, **fields):
        return self.add(Kind.PROMPT, text, **fields)

    def reply(self, text, **fields):
        return self.add(Kind.REPLY, text, **fields)

    def notice(self, notice, text="", **fields):
        return self.add(Kind.NOTICE, text, notice=notice, **fields)

    def call(self, tool, text="", action=Action.OTHER, call_id=None, **fields):
        self._last_call_id = call_id or f"call-{len(self.entries) + 1}"
        return self.add(Kind.TOOL_CALL, text, tool=tool, action=action, call_id=self._last_call_id, **fields)

    def result(self, text="", status=Status.PASSED, call_id=None, **fields):
        """Answers the last call, unless `call_id` names another."""
        fields.setdefault("is_error", status in (Status.FAILED, Status.REFUSED))
        return self.add(Kind.TOOL_RESULT, text, status=status, call_id=call_id or self._last_call_id, **fields)

    def shell(self, command, output="", exit_code=0, status=None, **fields):
        """A call and its result. Given a `status`, it has no exit code."""
        self.call("Bash", command, Action.SHELL, **fields)
        if status is not None:
            return self.result(output, status, **fields)
        return self.result(output, Status.FAILED if exit_code else Status.PASSED, exit_code=exit_code, **fields)

    def edit(self, path, operation=Operation.MODIFY, status=Status.PASSED, **fields):
        self.call("Edit", path, Action.EDIT, edits=(FileEdit(path, operation),), **fields)
        return self.result("", status, **fields)

    def replace(self, path, old, new, **fields):
        """An edit whose call shows the text."""
        text = f"file_path: {path}\nold_string: {old}\nnew_string: {new}"
        return self.call("Edit", text, Action.EDIT, edits=(FileEdit(path),), **fields).result("", **fields)

    def read(self, path, output="", **fields):
        return self.call("Read", path, Action.READ, paths=(path,), **fields).result(output, **fields)

    def card(self, subagents=(), usage=None, ticket_patterns=None, **about):
        about = {"harness": "claude-code", "native_id": "session-1", "project": "shop", "cwd": "/srv/shop", **about}
        return build_card(
            iter(self.entries),
            about=About(id=session_uuid(about["harness"], about["native_id"]), **about),
            usage=usage or SessionUsage(),
            subagents=subagents,
            ticket_patterns=ticket_patterns,
        )
