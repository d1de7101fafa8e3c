"""Builds invented Codex rollouts, in the paginated format unless `paginated=False`.

    Rollout().prompt("Fix the parser").shell("pytest", output="1 failed", exit_code=1).reply("Done.").write(folder)

Each line is `step` later than the one before, and each reply spends `USAGE`.
"""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

from tests.support.reading import write_lines

START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
USAGE = {"input_tokens": 1100, "cached_input_tokens": 1000, "output_tokens": 20, "reasoning_output_tokens": 5}


def uuid7(at):
    stamp = f"{int(at.timestamp() * 1000):012x}"
    return f"{stamp[:8]}-{stamp[8:]}-7{str(uuid4())[15:]}"


class Rollout:
    def __init__(
        self,
        cwd="/home/dev/orchard",
        start=START,
        session_id=None,
        *,
        paginated=True,
        model="gpt-5-codex",
        step=timedelta(seconds=1),
        header=None,
    ):
        self.cwd, self.start, self.now, self.session_id = str(cwd), start, start, session_id or uuid7(start)
        self.paginated, self.model, self.step = paginated, model, step
        self.records, self.total, self.last_call_id = [], Counter(), None
        meta = {
            "id": self.session_id,
            "timestamp": start.isoformat(),
            "cwd": self.cwd,
            "originator": "codex_cli_rs",
            "source": "cli",
            "cli_version": "0.177.3" if paginated else "0.130.0",
            "model_provider": "openai",
            "git": {"branch": "main"},
            "history_mode": "paginated" if paginated else "legacy",
        }
        self.line("session_meta", meta | (header or {}))

    def prompt(self, text):
        self.event("task_started", turn_id=uuid7(self.now)).line("turn_context", {"cwd": self.cwd, "model": self.model})
        self.message("user", text)
        if self.paginated:
            return self.item("UserMessage", content=[{"type": "text", "text": text}])
        return self.event("user_message", message=text)

    def reply(self, text, usage=None):
        if self.paginated:
            self.item("AgentMessage", content=[{"type": "Text", "text": text}])
        else:
            self.event("agent_message", message=text)
        return self.message("assistant", text).spend(usage).event("task_complete", last_agent_message=text)

    def shell(self, command, output="", exit_code=0):
        self.call("exec_command", cmd=command)
        if self.paginated:
            self.ran(command, output, exit_code, call_id=self.last_call_id)
        return self.process_output(f"Process exited with code {exit_code}", output)

    def edit(self, path):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-before\n+after\n*** End Patch"
        return self.custom_call("apply_patch", patch).output("Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess.")

    def interrupt(self):
        return self.event("turn_aborted", reason="interrupted")

    def api_error(self, message="The server had an error", info="other"):
        return self.event("task_complete", error={"message": message, "codex_error_info": info})

    def wait(self, **duration):
        self.now += timedelta(**duration)
        return self

    def fork(self, **header):
        """A new thread that opens with a copy of this one, stamped anew."""
        header = {"forked_from_id": self.session_id} | header
        forked = Rollout(self.cwd, self.now, paginated=self.paginated, step=timedelta(0), header=header)
        for record in self.records:
            forked.line(record["type"], record["payload"])
        forked.total, forked.step = self.total.copy(), self.step
        return forked

    def spend(self, usage=None):
        usage = USAGE | (usage or {})
        self.total.update(usage)
        if self.paginated:
            self.line("token_usage_record", {"response_id": f"resp_{uuid4().hex}", "usage": usage})
        return self.event("token_count", info={"total_token_usage": dict(self.total), "last_token_usage": usage})

    def call(self, name, **arguments):
        """A call with no output yet."""
        return self._call("function_call", name=name, arguments=json.dumps(arguments))

    def custom_call(self, name, text):
        return self._call("custom_tool_call", name=name, input=text)

    def output(self, text):
        return self.line(
            "response_item", {"type": "function_call_output", "call_id": self.last_call_id, "output": text}
        )

    def process_output(self, status_line, text=""):
        return self.output(f"Chunk ID: 1\nWall time: 0.1 seconds\n{status_line}\nOutput:\n{text}")

    def ran(self, command, output="", exit_code=0, call_id=None):
        """The harness's report of a command: by default, of one inside a script."""
        call_id, argv = call_id or f"exec-{uuid4()}", ["/bin/bash", "-lc", command]
        return self.item("CommandExecution", id=call_id, command=argv, aggregated_output=output, exit_code=exit_code)

    def message(self, role, text):
        return self.line("response_item", {"type": "message", "role": role, "content": [{"text": text}]})

    def item(self, kind, **fields):
        return self.event("item_completed", item={"type": kind, **fields})

    def event(self, kind, **fields):
        return self.line("event_msg", {"type": kind, **fields})

    def line(self, kind, payload):
        ordinal = {"ordinal": len(self.records)} if self.paginated else {}
        self.records.append({"timestamp": self.now.isoformat(), **ordinal, "type": kind, "payload": payload})
        self.now += self.step
        return self

    def write(self, folder, rollout_id=None):
        """Writes the file where Codex would, taking `folder` for its `sessions`, and returns its path."""
        name = f"rollout-{self.start:%Y-%m-%dT%H-%M-%S}-{self.session_id}{f'_{rollout_id}' if rollout_id else ''}.jsonl"
        return write_lines(Path(folder) / f"{self.start:%Y/%m/%d}" / name, self.records)

    def _call(self, kind, **fields):
        self.last_call_id = f"call_{uuid4().hex}"
        return self.line("response_item", {"type": kind, "call_id": self.last_call_id, **fields})
