"""Delivers what hooks have noted to a remote archive."""

from functools import partial

from backbrief.client.hook_events import rule_of, settled_files
from backbrief.client.link import DeniedError, Link
from backbrief.client.pushing import push_paths
from backbrief.client.spool import Spool
from backbrief.core.intake import storable
from backbrief.schemas.api import PUSH_VERSION
from backbrief.schemas.errors import UnavailableError
from backbrief.schemas.hook import Ended, EndUpload, Note, ObservationUpload, Started, Taken
from backbrief.settings import Settings


def send_spooled(settings: Settings) -> None:
    if (spool := Spool(settings.home)).has_notes():
        with spool.turn() as is_ours:
            if is_ours:
                send_notes(settings, spool)


def send_notes(settings: Settings, spool: Spool) -> None:
    """The caller has the spool's turn."""
    with Link(settings) as link:
        spool.drain(partial(_send, settings, link), outages=(UnavailableError, DeniedError))


def _send(settings: Settings, link: Link, note: Note) -> None:
    if isinstance(note, Ended):
        if files := settled_files(note):
            push_paths(settings, files)
        link.post("/api/hooks/ends", EndUpload(session_id=note.session_id), Taken)
    elif isinstance(note, Started):
        link.post("/api/hooks/starts", note, Taken)
    elif not (rule := rule_of(settings.config, note.batch)).exclude:
        note.batch.local_only = rule.local_only
        upload = ObservationUpload(version=PUSH_VERSION, host=storable(settings.host), batch=note.batch)
        link.post("/api/hooks/observations", upload, Taken)
