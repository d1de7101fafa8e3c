"""Builds invented Claude Code transcripts.

    Transcript().prompt("Fix the parser").shell("pytest", output="1 failed", exit_code=1).reply("Done.").write(folder)

Each record is `step` later than the one before, and each model response spends `USAGE`.
"""

import copy
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath
from uuid import NAMESPACE_URL, uuid4, uuid5

from tests.support.reading import write_lines

START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
USAGE = {"input_tokens": 100, "output_tokens": 20, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 50}


class Transcript:
    def __init__(
        self,
        cwd="/home/dev/orchard",
        start=START,
        session_id=None,
        *,
        branch="main",
        model="claude-sonnet-4-5",
        step=timedelta(seconds=5),
        agent_id=None,
    ):
        self.cwd, self.now, self.session_id = str(cwd), start, session_id or str(uuid4())
        self.branch, self.model, self.step, self.agent_id = branch, model, step, agent_id
        self.records = []
        self.last_uuid = self.last_call_id = None

    @property
    def native_id(self):
        return f"agent-{self.agent_id}" if self.agent_id else self.session_id

    def prompt(self, text, **fields):
        """A record in the user's role: a prompt, unless its text or `fields` say otherwise."""
        return self.record("user", message={"role": "user", "content": text}, **fields)

    def reply(self, text, **options):
        return self.response([{"type": "text", "text": text}], **options)

    def shell(self, command, output="", exit_code=0):
        self.call("Bash", command=command)
        if exit_code:
            return self.result(f"Exit code {exit_code}\n{output}", is_error=True)
        return self.result(output)

    def refused(self, command, saying=None):
        reason = f" To tell you how to proceed, the user said:\n{saying}" if saying else ""
        return self.call("Bash", command=command).result(f"The user doesn't want to proceed.{reason}", is_error=True)

    def queue(self, operation, content=None):
        """A `queue-operation`. A message typed during a turn is an `enqueue`, then a `remove` before a response."""
        record = {"type": "queue-operation", "operation": operation, "timestamp": self.now.isoformat()}
        self.now += self.step
        return self.raw(record | {"sessionId": self.session_id} | ({"content": content} if content else {}))

    def background(self, command, task_id):
        launched = f"Command running in background with ID: {task_id}"
        return self.call("Bash", command=command).result(launched, details={"backgroundTaskId": task_id})

    def edit(self, path, old="before", new="after"):
        return self.call("Edit", file_path=self._absolute(path), old_string=old, new_string=new).result("Updated.")

    def create(self, path, content="new"):
        path = self._absolute(path)
        self.call("Write", file_path=path, content=content)
        return self.result("Created.", details={"type": "create", "filePath": path})

    def read(self, path, content="text"):
        return self.call("Read", file_path=self._absolute(path)).result(content)

    def slash(self, name, arguments=""):
        return self.prompt(f"<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>")

    def interrupt(self):
        return self.prompt("[Request interrupted by user]")

    def api_error(self, text="API Error: 500 Internal server error", error="unknown"):
        message = {"model": "<synthetic>", "role": "assistant", "content": [{"type": "text", "text": text}]}
        return self.record("assistant", message=message, isApiErrorMessage=True, error=error)

    def title(self, text):
        return self.raw({"type": "custom-title", "customTitle": text, "sessionId": self.session_id})

    def wait(self, **duration):
        self.now += timedelta(**duration)
        return self

    def rewind(self, prompts=1):
        """Goes back to before the last `prompts` prompts; the next prompt takes their place."""
        typed = [r for r in self.records if r["type"] == "user" and isinstance(r["message"]["content"], str)]
        self.last_uuid = typed[-prompts]["parentUuid"]
        return self

    def fork(self, session_id=None):
        """A new transcript that opens with a copy of this one's history, as `--fork-session` writes it."""
        forked = copy.deepcopy(self)
        forked.session_id = session_id or str(uuid4())
        queued = {"type": "queue-operation", "operation": "enqueue", "timestamp": self.now.isoformat()}
        forked.records = [{**record, "sessionId": forked.session_id} for record in (queued, *forked.records)]
        return forked

    def subagent(self, task, agent_id="a1b2c3d", answer="Done."):
        """Records the delegation here and returns the subagent's own transcript, to be written too."""
        child = Transcript(self.cwd, self.now, self.session_id, branch=self.branch, agent_id=agent_id).prompt(task)
        self.call("Agent", prompt=task).result(answer, details={"status": "completed", "agentId": agent_id})
        return child

    def relay(self, child, call_id, records=None):
        """Copies a subagent's records, or some of them, into `agent_progress` records of the call that started it."""
        for record in child.records if records is None else records:
            message = {name: record[name] for name in ("type", "uuid", "timestamp", "message")}
            data = {"type": "agent_progress", "agentId": child.agent_id, "message": message}
            self.record("progress", data=data, parentToolUseID=call_id)
        return self

    def call(self, tool, **arguments):
        """A call with no result yet."""
        self.last_call_id = f"toolu_{self._new_id('call').hex}"
        return self.response([{"type": "tool_use", "id": self.last_call_id, "name": tool, "input": arguments}])

    def result(self, content, is_error=False, details=None):
        block = {"type": "tool_result", "tool_use_id": self.last_call_id, "content": content, "is_error": is_error}
        return self.prompt([block], **({"toolUseResult": details} if details else {}))

    def response(self, blocks, usage=None, message_id=None, **fields):
        message = {
            "id": message_id or f"msg_{self._new_id('message').hex}",
            "role": "assistant",
            "model": self.model,
            "content": blocks,
            "usage": USAGE | (usage or {}),
        }
        return self.record("assistant", message=message, **fields)

    def record(self, kind, **fields):
        envelope = {
            "type": kind,
            "uuid": str(self._new_id("record")),
            "parentUuid": self.last_uuid,
            "timestamp": self.now.isoformat(),
            "sessionId": self.session_id,
            "cwd": self.cwd,
            "gitBranch": self.branch,
            "version": "2.1.200",
            "entrypoint": "cli",
            "isSidechain": bool(self.agent_id),
            **({"agentId": self.agent_id} if self.agent_id else {}),
        }
        self.last_uuid, self.now = envelope["uuid"], self.now + self.step
        return self.raw(envelope | fields)

    def raw(self, record):
        self.records.append(record)
        return self

    def write(self, folder):
        """Writes the file where Claude Code would, taking `folder` for its `projects`, and returns its path."""
        project = Path(folder) / re.sub(r"[^A-Za-z0-9]", "-", self.cwd)[-200:]
        place = project / self.session_id / "subagents" if self.agent_id else project
        return write_lines(place / f"{self.native_id}.jsonl", self.records)

    def _new_id(self, purpose):
        return uuid5(NAMESPACE_URL, f"{self.session_id}/{self.agent_id}/{purpose}/{len(self.records)}")

    def _absolute(self, path):
        return str(PurePosixPath(self.cwd) / path)
