"""How a watcher's snapshots reach the archive: over HTTP with BACKBRIEF_URL, and else through its database."""

from functools import cache
from typing import TYPE_CHECKING

from backbrief.schemas.errors import BackbriefError
from backbrief.schemas.live import SNAPSHOTS_PATH, Snapshot, SnapshotReceipt
from backbrief.settings import load_settings
from backbrief.terminal.snapshot_sender import Deliver

if TYPE_CHECKING:
    from backbrief.client.remote import RemoteArchive

PARTING_SECONDS = 10

_TIMEOUT_SECONDS = 15


def deliverer() -> Deliver:
    """Returns the function that delivers a snapshot.

    Each side is imported only when used: a machine that sends may lack the server's libraries.
    """

    @cache
    def remote() -> "RemoteArchive":
        from backbrief.client.remote import RemoteArchive

        return RemoteArchive(load_settings(), timeout=_TIMEOUT_SECONDS)

    def deliver(snapshot: Snapshot) -> SnapshotReceipt:
        if (settings := load_settings()).archive_url:
            return remote().post(SNAPSHOTS_PATH, snapshot, SnapshotReceipt)
        from backbrief.context import open_archive
        from backbrief.live.processes import take_snapshot

        return take_snapshot(open_archive(settings), snapshot)

    return deliver


def describe(error: Exception) -> str:
    """Words a failed delivery. Only our own messages are quoted: another's might hold text of the screen."""
    if isinstance(error, BackbriefError):
        return str(error)
    if type(error).__name__ in ("OperationalError", "ProgrammingError"):
        return "The archive's database does not answer, or is out of date. Start it with `backbrief up`."
    return f"{type(error).__name__}, which is a bug worth reporting."
