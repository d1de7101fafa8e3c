"""Writes invented Hermes homes."""

import json
import sqlite3
from contextlib import closing

SCHEMA = """
CREATE TABLE sessions (id TEXT PRIMARY KEY, source, started_at, end_reason, parent_session_id, model, model_config,
    billing_provider, title, cwd, git_branch, input_tokens, output_tokens);
CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, role, content, tool_calls, tool_call_id,
    tool_name, timestamp, codex_message_items, active DEFAULT 1, compacted DEFAULT 0);
CREATE INDEX by_session ON messages (session_id);
CREATE TABLE session_model_usage (session_id, model, billing_provider, task, input_tokens, output_tokens, first_seen);
"""


class StateDb:
    def __init__(self, path):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; {SCHEMA}")

    def execute(self, statement, values=()):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute(statement, values)

    def insert(self, table, **row):
        values = [json.dumps(value) if isinstance(value, list | dict) else value for value in row.values()]
        self.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", values)

    def session(self, session_id, *messages, **columns):
        self.insert("sessions", **{"id": session_id, "source": "cli", "started_at": 1_790_000_000, **columns})
        self.append(session_id, *messages)

    def append(self, session_id, *messages):
        for message in messages:
            self.insert("messages", session_id=session_id, **message)

    def compact(self, session_id, *kept):
        self.execute("UPDATE messages SET active = 0, compacted = 1 WHERE active AND session_id = ?", [session_id])
        self.append(session_id, *kept)


def user(text, **columns):
    return {"role": "user", "content": text, **columns}


def reply(text, **columns):
    return {"role": "assistant", "content": text, **columns}


def ran(call_id, tool, arguments, result):
    return [
        reply("", tool_calls=[{"id": call_id, "function": {"name": tool, "arguments": json.dumps(arguments)}}]),
        {"role": "tool", "tool_call_id": call_id, "content": result if isinstance(result, str) else json.dumps(result)},
    ]
