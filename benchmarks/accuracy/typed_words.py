"""Looks for words that a person typed and the ledger lacks: `python -m benchmarks.accuracy.typed_words FOLDER...`.

Import the folders first. This shares no code with the readers. It takes every text in the user's role from the raw
records of Claude Code, Codex and Copilot CLI, sets aside only what is plainly a program's, and asks that each line of
the rest be in an event of that session which the ledger gives as the person's. It exits 1 if one is not.
"""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, text

from backbrief.context import open_archive
from backbrief.core.redact import Redactor

Typed = tuple[str, str]
"""Where a text was found, and the text."""

_PROGRAMS = re.compile(
    r"\s*(<(task-notification|agent-notification|local-command|bash-std|environment_context|skill|turn_aborted)"
    r'|\{"task_id"|\[Request interrupted|Operation stopped by hook|# AGENTS\.md instructions)'
)
_WRAPPED = re.compile(r"<(system-reminder|ide_\w+|command-message)>.*?</\1>", re.DOTALL)
_TAGS = re.compile(r"</?(command-name|command-args|bash-input)>")
_QUOTED = re.compile(r"(?:the user said:\n|User feedback: |^User responded: )(.*)", re.DOTALL)
# A bare command that was queued and never ran is kept as a plain notice.
_PERSONS_EVENTS = text("""
    SELECT coalesce(content, text) FROM archive_messages
    JOIN archive_sessions AS session ON session.id = session_id LEFT JOIN artifacts ON sha256 = artifact
    WHERE session.native_id = :native_id AND standing <> 'replaced' AND (
        kind = 'prompt' OR detail->>'notice' IN ('slash_command', 'user_shell')
        OR (kind = 'notice' AND text ~ '^/\\S+$')
    )
""")


def typed_in(records: list[dict[str, Any]]) -> Iterator[Typed]:
    taken_back = {record.get("content") for record in records if record.get("operation") == "popAll"}
    for record in records:
        body = record.get("payload") or record.get("data") or record.get("attachment") or {}
        match record.get("type"), body.get("type"):
            case "user", _ if not any(map(record.get, ("isMeta", "isCompactSummary", "isSidechain"))):
                yield from _claude_message(record)
            case "queue-operation", _ if record["operation"] == "enqueue" and record.get("content") not in taken_back:
                yield "queued", _text(record.get("content"))
            case "attachment", "queued_command":
                yield "queued", _text(body["prompt"])
            case "response_item", "message" if body["role"] == "user":
                yield from (("message", part.get("text", "")) for part in body["content"])
            case "user.message", _ if body.get("source", "user") == "user":
                yield "message", body["content"]
            case "tool.execution_complete", _:
                yield from _quoted(body.get("error", {}).get("message") or body.get("result", {}).get("content", ""))


def _claude_message(record: dict[str, Any]) -> Iterator[Typed]:
    content, details = record["message"]["content"], record.get("toolUseResult")
    results = [block for block in content if block["type"] == "tool_result"] if isinstance(content, list) else []
    yield "beside a result" if results else "message", _text(content)
    for result in results:
        yield from _quoted(_text(result.get("content")) if result.get("is_error") else "")
    if isinstance(details, dict) and "answers" in details:
        offered = json.dumps(details["questions"], ensure_ascii=False)
        yield from (("answer", answer) for answer in details["answers"].values() if answer not in offered)


def _quoted(output: str) -> Iterator[Typed]:
    if (found := _QUOTED.search(output)) and "\n" not in output[: found.start()]:
        yield "in a result", found[1]


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content or ())


def _records(path: Path) -> Iterator[dict[str, Any]]:
    for line in path.read_bytes().split(b"\n"):
        try:
            yield json.loads(line)
        except ValueError:
            continue


def _native_id(path: Path) -> str:
    return path.parent.name if path.name == "events.jsonl" else path.stem[-36:]


def check(connection: Connection, path: Path, found: Counter[str], lacking: Counter[str]) -> None:
    redact = Redactor.from_environment(os.environ).redact
    held = " ".join("\n".join(connection.scalars(_PERSONS_EVENTS, {"native_id": _native_id(path)})).split())
    for place, words in typed_in(list(_records(path))):
        plain = _TAGS.sub("\n", _WRAPPED.sub("", words))
        if plain.strip() and not _PROGRAMS.match(plain):
            found[place] += 1
            lines = (" ".join(line.split()) for line in redact(plain).splitlines())
            if line := next((line for line in lines if line not in held), None):
                lacking[place] += 1
                print(f"{path.name} lacks ({place}): {line[:80]!r}")


def main(folders: list[str]) -> int:
    found: Counter[str] = Counter()
    lacking: Counter[str] = Counter()
    with open_archive().engine.connect() as connection:
        for path in sorted(path for folder in folders for path in Path(folder).rglob("*.jsonl")):
            check(connection, path, found, lacking)
    for place, count in found.most_common():
        print(f"{place}: {count:,} typed, {lacking[place]:,} lacking")
    print(f"In all: {found.total():,} typed, {lacking.total():,} lacking")
    return 1 if lacking or not found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
