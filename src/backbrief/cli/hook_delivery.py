"""The detached half of a hook: spools the event, then delivers all that is spooled."""

import logging
from logging.handlers import RotatingFileHandler

from backbrief.client.hook_events import note_of
from backbrief.client.spool import Spool, describe_failure
from backbrief.local.home import log_path, prepare_home
from backbrief.settings import data_folder, load_settings

log = logging.getLogger(__name__)

_LOG_BYTES = 200_000


def handle(event: bytes, fired_at: float) -> None:
    home = data_folder()
    prepare_home(home)
    handler = RotatingFileHandler(log_path(home, "hooks"), maxBytes=_LOG_BYTES, backupCount=1, delay=True)
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(message)s")
    spool = Spool(home)
    try:
        if note := note_of(event, fired_at):
            spool.add(note)
    except Exception as error:
        log.warning("An event was passed over: %s", describe_failure(error))
    try:
        with spool.turn() as is_ours:
            if is_ours and spool.has_notes():
                _deliver(spool)
    except Exception as error:
        log.warning("Delivery is put off: %s", describe_failure(error))


def _deliver(spool: Spool) -> None:
    """Each side is imported only now: a machine that pushes may lack the server's libraries."""
    settings = load_settings()
    if settings.archive_url:
        from backbrief.client.hooks import send_notes

        send_notes(settings, spool)
    else:
        from backbrief.services.archive import open_archive
        from backbrief.services.hooks import take_notes

        take_notes(open_archive(settings), spool)
