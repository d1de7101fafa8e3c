"""Delivers snapshots from a thread of its own, so that a slow archive holds up no watcher."""

import threading
from collections.abc import Callable
from uuid import UUID

from backbrief.schemas.live import Snapshot, SnapshotReceipt

Deliver = Callable[[Snapshot], SnapshotReceipt]

_SECONDS_AFTER_FAILURE = 2


class SnapshotSender:
    """Sends the latest snapshot of each process. One that fails is not sent again: a newer one will come."""

    def __init__(self, deliver: Deliver, on_trouble: Callable[[Exception], None]) -> None:
        self._deliver, self._on_trouble = deliver, on_trouble
        self._waiting: dict[UUID, Snapshot] = {}
        self._receipts: dict[UUID, SnapshotReceipt] = {}
        self._changed, self._is_busy = threading.Condition(), False
        threading.Thread(target=self._work, name="sender", daemon=True).start()

    def post(self, snapshot: Snapshot) -> None:
        with self._changed:
            self._waiting[snapshot.id] = snapshot
            self._changed.notify_all()

    def receipt(self, process_id: UUID) -> SnapshotReceipt:
        return self._receipts.get(process_id) or SnapshotReceipt()

    def wait(self, seconds: float) -> None:
        """Waits until all that was posted has been tried."""
        with self._changed:
            self._changed.wait_for(lambda: not (self._waiting or self._is_busy), seconds)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._is_busy = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting)
                snapshot, self._is_busy = self._waiting.pop(next(iter(self._waiting))), True
            try:
                self._receipts[snapshot.id] = self._deliver(snapshot)
            except Exception as error:
                self._receipts[snapshot.id] = SnapshotReceipt(again_seconds=_SECONDS_AFTER_FAILURE)
                self._on_trouble(error)
