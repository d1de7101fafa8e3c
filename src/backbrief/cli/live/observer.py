"""The process that `run` starts beside its command. It has no terminal, so its troubles go to logs/live.log."""

import logging
import os
import sys
from functools import cache
from uuid import uuid4

from backbrief.cli.detached_log import log_to_file
from backbrief.cli.live.delivery import PARTING_SECONDS, deliverer, describe
from backbrief.core.redact import Redactor
from backbrief.schemas.errors import ConfigError
from backbrief.settings import Settings, data_folder, load_settings
from backbrief.terminal.observer import observe
from backbrief.terminal.snapshot_sender import SnapshotSender
from backbrief.terminal.watch import Watch

log = logging.getLogger(__name__)


def main() -> None:
    sender = SnapshotSender(deliverer(), lambda error: _log_once(describe(error)))
    watch = Watch(uuid4(), "run", sender, Redactor.from_environment(os.environ).redact)
    try:
        observe(0, int(sys.argv[1]), watch, _settings)
    except Exception as error:
        _log_once(describe(error))
    watch.end()
    sender.wait(PARTING_SECONDS)


def _settings() -> Settings | None:
    """Loads the settings, outlasting a config that is broken while it is edited: the command may run for days."""
    try:
        return load_settings()
    except ConfigError as error:
        _log_once(describe(error))
        return None


@cache
def _log_once(trouble: str) -> None:
    log_to_file(data_folder(), "live")
    log.warning("No snapshot was sent: %s", trouble)


if __name__ == "__main__":
    main()
