"""The half of the SessionStart hook that the agent waits for. It prints a briefing or, on any fault, nothing."""

import json
import os
import signal

from backbrief.client.folders import agent_at, project_at
from backbrief.endpoints import ENDPOINTS, ask
from backbrief.local.state import running_fleet
from backbrief.settings import load_settings

MAX_TOKENS = 2_000
"""At most 6,000 characters. Claude Code takes 10,000."""
_TIMEOUT_SECONDS = 2


def brief(data: bytes) -> None:
    event, settings = json.loads(data), load_settings()
    # A resumed session still has the briefing that it began with.
    if event["hook_event_name"] != "SessionStart" or event.get("source") == "resume":
        return
    if not (settings.archive_url or settings.database_url or running_fleet(settings.home)):
        return
    place, agent = project_at(event["cwd"], settings.config), agent_at(event["cwd"], settings.config)
    if settings.archive_url is None:
        _ = ENDPOINTS["context"].function  # loads the database's libraries, which is no wait for the archive
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(_TIMEOUT_SECONDS)
    text = ask(settings, "context", agent, max_tokens=MAX_TOKENS, **place)["text"]
    signal.alarm(0)
    print(json.dumps({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}), flush=True)
