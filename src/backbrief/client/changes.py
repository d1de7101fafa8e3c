"""Cuts a batch down to what the archive lacks. Some formats can only be read whole, and files get rewritten."""

from collections.abc import Callable
from dataclasses import replace

from backbrief.core.hashing import hash64
from backbrief.schemas.batch import Batch

# Events' keys are signed 64-bit numbers. The header and the model calls get keys above them, so none can clash.
_HEADER = 1 << 63


def send_changes(batch: Batch, digests: dict[int, int], send: Callable[[Batch], bool]) -> bool:
    """Sends the parts of `batch` that `digests` does not show the archive to hold, and updates `digests`.

    `send` and this function return False for a session that the archive excludes.
    """
    events = {keyed.key: keyed for keyed in batch.events}
    usage = {2 * _HEADER + hash64(call.call_id): call for call in batch.usage}
    parts = {_HEADER: replace(batch, events=[], usage=[]), **usage, **events}
    now = {key: hash64(repr(part)) for key, part in parts.items()}
    changed = {key: digest for key, digest in now.items() if digests.get(key) != digest}
    if not changed:
        return True
    # Forgotten before it is sent: if no answer comes, the archive may hold either form.
    for key in changed:
        digests.pop(key, None)
    if batch.all_keys is not None:
        # An event that has left the transcript must be sent again should it come back.
        for key in [key for key in digests.keys() - set(batch.all_keys) if key < _HEADER]:
            del digests[key]
    news = replace(
        batch,
        events=[keyed for key, keyed in events.items() if key in changed],
        usage=[call for key, call in usage.items() if key in changed],
    )
    if is_taken := send(news):
        digests.update(changed)
    return is_taken
