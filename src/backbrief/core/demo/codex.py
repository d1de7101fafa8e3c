"""Writes a script as Codex does in its paginated format, where most things are both a response item and an event."""

import json
from datetime import datetime

from backbrief.core.demo.script import Moment, Record, Script, play, stamp

_VERSION = "0.177.3"


def transcripts(script: Script, start: datetime) -> dict[str, list[Record]]:
    rollout = _Rollout(script, start)
    for moment in play(script.step, start):
        rollout.add(moment)
    return {f"sessions/{start:%Y/%m/%d}/rollout-{start:%Y-%m-%dT%H-%M-%S}-{script.id()}.jsonl": rollout.records}


class _Rollout:
    def __init__(self, script: Script, start: datetime) -> None:
        self.records: list[Record] = []
        self._script, self._time, self._turn = script, start, ""
        self._append(
            "session_meta",
            id=script.id(),
            session_id=script.id(),
            timestamp=stamp(start),
            cwd=script.cwd,
            originator="codex_cli_rs",
            cli_version=_VERSION,
            source="cli",
            model_provider="openai",
            history_mode="paginated",
            git={"branch": script.branch},
        )

    def add(self, moment: Moment) -> None:
        step = moment.step
        self._time = moment.start if step.run or step.read or step.edit else moment.end
        if step.user:
            self._prompt(moment)
        elif step.interrupted:
            self._event("turn_aborted", reason="interrupted")
        elif step.limit:
            self._event("task_complete", last_agent_message=None, error={"message": step.limit})
        else:
            self._respond(moment)

    def _prompt(self, moment: Moment) -> None:
        self._turn, text = self._script.id("turn", moment.number), moment.step.user
        self._event("task_started")
        self._append("turn_context", turn_id=self._turn, cwd=self._script.cwd, model=self._script.model)
        self._append("response_item", type="message", role="user", content=[{"type": "input_text", "text": text}])
        self._item("UserMessage", self._script.id("prompt", moment.number), content=[{"type": "text", "text": text}])

    def _respond(self, moment: Moment) -> None:
        step, response = moment.step, self._script.short_id("response", moment.number)
        command = step.run or (step.read and f"sed -n '1,200p' {step.read}")
        if step.say:
            phase = "commentary" if command or step.edit else "final_answer"
            content = [{"type": "output_text", "text": step.say}]
            self._item("AgentMessage", f"msg_{response}", content=[{"type": "Text", "text": step.say}], phase=phase)
            self._append(
                "response_item", type="message", id=f"msg_{response}", role="assistant", content=content, phase=phase
            )
        if command:
            self._run(moment, f"call_{response}", command)
        elif step.edit:
            self._patch(moment, f"call_{response}")
        else:
            self._spend(moment)
            self._event("task_complete", last_agent_message=step.say)

    def _run(self, moment: Moment, call_id: str, command: str) -> None:
        step, arguments = moment.step, json.dumps({"cmd": command, "workdir": self._script.cwd})
        self._append("response_item", type="function_call", name="exec_command", call_id=call_id, arguments=arguments)
        self._spend(moment)
        output = "exec command rejected by user"
        if not step.refused:
            self._item(
                "CommandExecution",
                call_id,
                command=["/bin/bash", "-lc", command],
                cwd=f"file://{self._script.cwd}",
                status="failed" if step.exit else "completed",
                exit_code=step.exit,
                aggregated_output=step.output,
            )
            output = (
                f"Wall time: {step.takes:.4f} seconds\nProcess exited with code {step.exit}\nOutput:\n{step.output}"
            )
        self._append("response_item", type="function_call_output", call_id=call_id, output=output)

    def _patch(self, moment: Moment, call_id: str) -> None:
        step = moment.step
        lines = [sign + line for sign, text in (("-", step.old), ("+", step.new)) for line in text.splitlines()]
        diff = "\n".join(["@@", *lines] if step.old else lines)
        patch = f"*** Begin Patch\n*** {'Update' if step.old else 'Add'} File: {step.edit}\n{diff}\n*** End Patch\n"
        change = {"type": "update", "unified_diff": diff} if step.old else {"type": "add", "content": step.new}
        report = f"Success. Updated the following files:\n{'M' if step.old else 'A'} {step.edit}\n"
        self._append("response_item", type="custom_tool_call", name="apply_patch", call_id=call_id, input=patch)
        self._spend(moment)
        changes = {f"{self._script.cwd}/{step.edit}": change}
        self._item("FileChange", call_id, changes=changes, status="completed", stdout=report)
        output = f"Exit code: 0\nWall time: 0 seconds\nOutput:\n{report}"
        self._append("response_item", type="custom_tool_call_output", call_id=call_id, output=output)

    def _spend(self, moment: Moment) -> None:
        """Closes the model's response. What follows it happens at the end of the step."""
        read = moment.cached_tokens + moment.new_tokens
        self._append(
            "token_usage_record",
            thread_id=self._script.id(),
            turn_id=self._turn,
            response_id=f"resp_{self._script.short_id('response', moment.number)}",
            model=self._script.model,
            usage={
                "input_tokens": read,
                "cached_input_tokens": moment.cached_tokens,
                "output_tokens": moment.output_tokens,
                "total_tokens": read + moment.output_tokens,
            },
        )
        self._time = moment.end

    def _item(self, kind: str, item_id: str, **fields: object) -> None:
        self._event("item_completed", thread_id=self._script.id(), item={"type": kind, "id": item_id, **fields})

    def _event(self, kind: str, **fields: object) -> None:
        self._append("event_msg", type=kind, turn_id=self._turn, **fields)

    def _append(self, kind: str, **payload: object) -> None:
        envelope = {"timestamp": stamp(self._time), "ordinal": len(self.records), "type": kind}
        self.records.append(envelope | {"payload": payload})
