"""The `backbrief` on PATH takes a transcript in `sources` to a card and a summary, from the current folder.

The checkout's Python runs this, for the tests' transcript and loopback provider. The caller runs `backbrief down`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from tests.support.archive import answer, parser_fix
from tests.support.cli import free_port, wait_until
from tests.support.provider import FakeProvider

home = Path(os.environ["BACKBRIEF_HOME"])
variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"SUMMARIES": "on"}


def backbrief(*arguments: str) -> str:
    return subprocess.check_output(["backbrief", *arguments], env=variables, text=True)


def summarized() -> list[Any]:
    return [session for session in json.loads(backbrief("sessions", "--json")) if session["summary"]]


parser_fix().write(home / "transcripts")
with FakeProvider(answer()) as provider:
    config = {"sources": ["transcripts"], "summaries": {"chain": [provider.entry()], "intervalMinutes": 0.02}}
    ports = {name: {"port": free_port()} for name in ("web", "flower")}
    (home / "backbrief.json").write_text(json.dumps(config | ports))
    backbrief("up", "--detach")
    provider.wait_for(1, timeout=120)
    [session] = wait_until(summarized, 60)

card = json.loads(backbrief("card", session["id"], "--json"))
found = (session["summary"]["request"], [claim["verdict"] for claim in card["claims"]])
if found != (answer()["request"], ["supported"]):
    sys.exit(f"The summary's request and the card's verdicts are {found}.")
print("The installed fleet scanned, carded and summarized a transcript.")
