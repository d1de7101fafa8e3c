"""The detached half of a hook: spools the event, then has the fleet take all that is spooled, or delivers it."""

import logging
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from backbrief.cli.detached_log import log_to_file
from backbrief.client.hook_events import note_of, settled_files
from backbrief.client.spool import Spool, describe_failure
from backbrief.core.redaction.known_secrets import secret_values
from backbrief.local.doorbell import is_listening, ring
from backbrief.schemas.hook import Ended, Note
from backbrief.settings import data_folder, load_settings

log = logging.getLogger(__name__)

_FLEET_SECONDS = 5
_NEVER_ESCAPED = re.compile(r"[\w.~-]+", re.ASCII)


def handle(event: bytes, fired_at: float) -> None:
    home = data_folder()
    log_to_file(home, "hooks")
    spool = Spool(home)
    try:
        if (note := note_of(event, fired_at)) and _is_taken_by_fleet(home, note, spool.add(note)):
            return
    except Exception as error:
        log.warning("An event was passed over: %s", describe_failure(error))
    try:
        with spool.delivery_lock() as is_ours:
            if is_ours and spool.has_notes():
                _deliver(spool)
    except Exception as error:
        log.warning("Delivery is put off: %s", describe_failure(error))


def _is_taken_by_fleet(home: Path, note: Note, spooled: Path) -> bool:
    """Hands the spool to a running fleet, which has loaded all that delivery needs. Returns whether it took it."""
    if os.environ.get("BACKBRIEF_URL") or not is_listening(home):
        return False
    with suppress(OSError):
        if isinstance(note, Ended) and any(map(_may_hold_our_secret, settled_files(note))):
            return False
        deadline = time.monotonic() + (_FLEET_SECONDS if ring(home) else 0)
        while spooled.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
    return not spooled.exists()


def _may_hold_our_secret(transcript: Path) -> bool:
    """Says whether this process, with the agent's environment, may know a secret that the fleet does not."""
    pieces = [max(_NEVER_ESCAPED.findall(value), key=len, default="").encode() for value in secret_values(os.environ)]
    with transcript.open("rb") as lines:
        return bool(pieces) and any(piece in line for line in lines for piece in pieces)


def _deliver(spool: Spool) -> None:
    """Delivers the spool. Each side is imported only now: a machine that pushes may lack the server's libraries."""
    settings = load_settings()
    if settings.archive_url:
        from backbrief.client.hooks import send_notes

        send_notes(settings, spool)
    else:
        from backbrief.context import open_archive
        from backbrief.ingest.hooks import store_notes

        store_notes(open_archive(settings), spool)
