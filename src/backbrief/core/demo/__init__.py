"""Invented, model-written sessions, saved as Claude Code and Codex would have saved them."""

import json
from datetime import datetime
from pathlib import Path

from backbrief.core.demo import claude_code, codex
from backbrief.core.demo.script import load_scripts

_WRITERS = {"claude-code": claude_code.transcripts, "codex": codex.transcripts}
_NOTE = "Backbrief's demo. A model wrote these sessions: the projects, results and token counts are invented.\n"


def write_demo(folder: Path, now: datetime) -> None:
    """Every session ends 1 to 20 hours before `now`. Another call replaces them, and keeps their ids."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "README.txt").write_text(_NOTE, encoding="utf-8")
    for script in load_scripts():
        # Codex puts the time in a file's name, so a new file would not replace the earlier one.
        for earlier in list(folder.glob(f"codex/sessions/*/*/*/rollout-*-{script.id()}.jsonl")):
            earlier.unlink()
        for name, records in _WRITERS[script.harness](script, script.start(now)).items():
            path = folder / script.harness / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
