"""Has the control worker take what hooks have spooled, as soon as one rings."""

import os
from contextlib import suppress
from typing import Any

from celery import bootsteps
from kombu.exceptions import OperationalError

from backbrief.local.doorbell import open_doorbell
from backbrief.schemas.job import Priority
from backbrief.settings import data_folder

_RINGS_AT_ONCE = 4096


class AnswerDoorbell(bootsteps.StartStopStep):
    _bell: int | None = None

    def register_with_event_loop(self, worker: Any, hub: Any) -> None:
        """Celery calls it again after each loss of the broker."""
        self._bell = self._bell or open_doorbell(data_folder())
        if self._bell:
            hub.add_reader(self._bell, self._answer, worker, self._bell)

    def _answer(self, worker: Any, bell: int) -> None:
        # A hook whose note stays in the spool delivers it itself.
        with suppress(BlockingIOError, OperationalError):
            os.read(bell, _RINGS_AT_ONCE)
            worker.app.send_task("backbrief.take_hooks", queue="control", priority=int(Priority.URGENT), retry=False)
