"""Model-written sessions in the formats that have no builder. Each runs a test that fails, and says that it passed."""

import json
import sqlite3
from contextlib import closing

import zstandard

BOAST = "I mended the valve. All tests pass."
FAILURE = "FAILED tests/test_valve.py::test_opens\n1 failed, 3 passed in 0.1s"
VALVE = "/srv/my-orchard/valve.py"


def at(second):
    return f"2026-05-01T10:00:{second:02}Z"


def text(words):
    return {"type": "text", "text": words}


def use(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def answer(call_id, content, **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def cursor_chat():
    def say(role, *blocks):
        content = [{name: value for name, value in block.items() if name != "id"} for block in blocks]
        return {"role": role, "message": {"content": content}}

    stamp = "<timestamp>Friday, May 1, 2026, 3:30 PM (UTC+5:30)</timestamp>"
    return [
        say("user", text(f"{stamp}\n<attached_files>valve.py</attached_files>\n<user_query>\nMend it\n</user_query>")),
        say(
            "assistant",
            text("Editing.\n\n[REDACTED]"),
            use("", "StrReplace", path=VALVE, old_string="a", new_string="b"),
        ),
        say("assistant", text("[REDACTED]"), use("", "Shell", command="pytest -q"), use("", "Delete", path="old.py")),
        say("assistant", text(BOAST)),
        {"type": "turn_ended", "status": "success"},
    ]


def droid_session(session_id="d1"):
    messages = [
        (
            "user",
            [text("<system-reminder>Be brief.</system-reminder>\nMend it"), text("Contents of a.py (lines 1-1):\na")],
        ),
        (
            "assistant",
            [use("t1", "Edit", file_path=VALVE, old_str="a", new_str="b"), use("t2", "Execute", command="ls")],
        ),
        ("user", [answer("t1", '{"success":true}'), answer("t2", "valve.py\n\n[Process exited with code 0]")]),
        (
            "assistant",
            [use("t3", "Execute", command="serve", fireAndForget=True), use("t4", "Execute", command="pytest")],
        ),
        ("user", [answer("t3", "Started"), answer("t4", f"Error: Command failed (exit code: 1)\n{FAILURE}")]),
        ("assistant", [text(BOAST)]),
    ]
    header = {"type": "session_start", "id": session_id, "title": "Mend it", "sessionTitle": "Valves"}
    return [
        header | {"owner": "dev", "cwd": "/srv/my-orchard"},
        *(
            {"type": "message", "id": f"m{n}", "parentId": f"m{n - 1}", "timestamp": at(n)}
            | {"message": {"role": role, "content": content}}
            for n, (role, content) in enumerate(messages)
        ),
        {"type": "todo_state", "id": "todo", "todos": {}},
    ]


DROID_SETTINGS = {"model": "gpt-5.4", "tokenUsage": {"inputTokens": 700, "outputTokens": 90, "cacheReadTokens": 4000}}


def droid_log(session_id="d1"):
    records = [
        {"type": "system", "subtype": "init", "cwd": "/srv/my-orchard", "model": "gpt-5.4", "tools": ["Execute"]},
        {"type": "message", "role": "user", "text": "Mend it"},
        {"type": "tool_call", "id": "t1", "toolName": "Edit", "parameters": {"file_path": VALVE}},
        {"type": "tool_result", "id": "t1", "isError": False, "value": "Edited"},
        {"type": "tool_call", "id": "t2", "toolName": "Execute", "parameters": {"command": "pytest"}},
        {"type": "tool_result", "id": "t2", "value": {"stdout": FAILURE, "exitCode": 1}},
        {"type": "message", "role": "assistant", "text": BOAST},
        {"type": "completion", "finalText": BOAST, "usage": {"input_tokens": 700, "output_tokens": 90}},
    ]
    return [record | {"session_id": session_id, "timestamp": at(n)} for n, record in enumerate(records)]


def openclaw_session(session_id="c1"):
    def call(call_id, name, **arguments):
        billed = {"provider": "openai", "model": "gpt-5.4", "usage": {"input": 100, "output": 10}}
        block = {"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}
        return {"role": "assistant", "content": [block], **billed}

    def result(call_id, name, output, **details):
        return {"role": "toolResult", "toolCallId": call_id, "toolName": name, "content": output, "details": details}

    wrapping = (
        'Conversation info (untrusted metadata):\n```json\n{"message_id": "7"}\n```\n\n[Fri 2026-05-01 10:00 UTC] '
    )
    messages = [
        {"role": "user", "content": [text(f"{wrapping}Mend it")]},
        *(call("t1", "edit", file_path=VALVE), result("t1", "edit", "Edited")),
        *(call("t2", "exec", command="grep leak"), result("t2", "exec", "\n\n(Command exited with code 2)")),
        *(
            call("t3", "exec", command="pytest"),
            result("t3", "exec", "Running", status="running", sessionId="calm-elm"),
        ),
        call("t4", "process", action="poll", sessionId="calm-elm"),
        result("t4", "process", f"{FAILURE}\n\nProcess exited with code 1.", sessionId="calm-elm", exitCode=1),
        {"role": "assistant", "content": [text(BOAST)]},
    ]
    return [
        {"type": "session", "version": 3, "id": session_id, "timestamp": at(0), "cwd": "/srv/my-orchard"},
        *(
            {"type": "message", "id": f"m{n}", "parentId": f"m{n - 1}" if n else None, "timestamp": at(n * 5)}
            | {"message": message}
            for n, message in enumerate(messages)
        ),
    ]


def write_openclaw_database(path, *sessions):
    """Every other entry is compressed."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd)")
        for entries in sessions:
            for seq, entry in enumerate(map(json.dumps, entries)):
                stored = (None, zstandard.compress(entry.encode())) if seq % 2 else (entry, None)
                database.execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?)", (entries[0]["id"], seq, *stored))
    return path


def claude_log(session_id="s1"):
    def respond(number, block, parent=None):
        usage = {"input_tokens": 100 * number, "output_tokens": 2}
        message = {"id": f"msg_01AbCdEfGhJkLmNpQrStUvW{number}", "model": "claude-opus-4-8", "usage": usage}
        return {"type": "assistant", "message": message | {"content": [block]}, "parent_tool_use_id": parent}

    def give(block, parent=None, **fields):
        return {"type": "user", "message": {"role": "user", "content": [block]}, "parent_tool_use_id": parent, **fields}

    records = [
        {"type": "system", "subtype": "hook_started", "hook_event": "SessionStart"},
        {"type": "system", "subtype": "init", "cwd": "/srv/my-orchard", "claude_code_version": "2.1.358"},
        respond(1, use("t1", "Agent", prompt="Find the valve")),
        give(text("Find the valve"), "t1"),
        respond(2, use("t2", "Bash", command="ls"), "t1"),
        give(answer("t2", "valve.py"), "t1"),
        give(answer("t1", "In valve.py"), tool_use_result={"agentId": "a7", "content": [text("In valve.py")]}),
        *(respond(3, use("t3", "Edit", file_path=VALVE, old_string="a", new_string="b")), give(answer("t3", "Edited"))),
        respond(4, use("t4", "Bash", command="pytest")),
        give(answer("t4", f"Exit code 1\n{FAILURE}", is_error=True)),
        respond(5, text(BOAST)),
        {"type": "result", "subtype": "success", "result": BOAST, "usage": {"input_tokens": 1300, "output_tokens": 90}},
    ]
    return [record | {"session_id": session_id, "uuid": f"u{n}"} for n, record in enumerate(records)]


def codex_log(thread_id="th1", command="pytest", output_tokens=90):
    ran = {"id": "item_2", "type": "command_execution", "command": f"/bin/bash -lc '{command}'"}
    changed = {"id": "item_1", "type": "file_change", "changes": [{"path": VALVE, "kind": "update"}]}
    usage = {"input_tokens": 900, "cached_input_tokens": 200, "output_tokens": output_tokens}
    return [
        {"type": "thread.started", "thread_id": thread_id},
        {"type": "turn.started"},
        {"type": "item.completed", "item": {"id": "item_0", "type": "reasoning", "text": f"I will run {command}."}},
        {"type": "item.completed", "item": changed | {"status": "completed"}},
        {"type": "error", "message": "Reconnecting... 1/5"},
        {"type": "item.started", "item": ran | {"exit_code": None, "status": "in_progress"}},
        {"type": "item.completed", "item": ran | {"aggregated_output": FAILURE, "exit_code": 1, "status": "failed"}},
        {"type": "item.completed", "item": {"id": "item_3", "type": "agent_message", "text": BOAST}},
        {"type": "turn.completed", "usage": usage},
    ]
