"""Works out each archived event's place and standing after its transcript was appended to, rewound or rewritten.

Only the source that brought an event may replace, retire or move it. Any other may only go on from where it ends.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from backbrief.schemas.event import Kind, Standing

_IN_TRANSCRIPT = (Standing.LIVE, Standing.REWOUND)


@dataclass(slots=True)
class Placed:
    seq: int
    key: int
    standing: Standing
    own: bool
    """It was brought by the file that has just been read."""
    native_id: str | None
    kind: str
    at: datetime | None
    rewound: bool
    rewinds: str | None
    source_id: UUID


def reconcile(held: Sequence[Placed], all_keys: Sequence[int] | None, *, new_reader: bool) -> list[Placed]:
    """Takes a session's events in their old order, sets their standings, and returns them in their new order."""
    ordered = list(held)
    if all_keys is not None:
        by_key = {event.key: event for event in held}
        read = [by_key[key] for key in dict.fromkeys(all_keys) if key in by_key]
        _retire(held, read, new_reader)
        _discount_insertions(held, read)
        if _of_others(merged := _merge(held, read)) == _of_others(held):
            ordered = merged
    for source_id in {event.source_id for event in ordered}:
        _mark_rewinds(ordered, source_id)
    return ordered


def _retire(held: Sequence[Placed], read: Sequence[Placed], new_reader: bool) -> None:
    present = {event.seq for event in read}
    restated = {(event.native_id, event.kind) for event in read if event.native_id and event.standing in _IN_TRANSCRIPT}
    # The file has these records still, in a poorer form that was not let in their place.
    outranking = {(event.native_id, event.kind) for event in read if event.native_id} - restated
    for event in held:
        if event.seq in present or not event.own or (event.native_id, event.kind) in outranking:
            continue
        if (event.native_id, event.kind) in restated:
            event.standing = Standing.REPLACED
        elif event.standing in _IN_TRANSCRIPT:
            # What a mended reader no longer finds was misread, and did not happen.
            event.standing = Standing.REPLACED if new_reader else Standing.REMOVED


def _discount_insertions(held: Sequence[Placed], read: Sequence[Placed]) -> None:
    """Marks what this source has put between another's earlier events. Only a person's words count there."""
    others = _of_others(held)
    inner = set(others[1:])
    # A new reading of a record of its own takes that record's place, and is no insertion.
    newest_first = sorted(held, key=lambda event: -event.seq)
    first_seq = {(event.native_id, event.kind): event.seq for event in newest_first if event.own}
    following = 0
    for event in reversed(read):
        came_at = first_seq.get((event.native_id, event.kind), event.seq) if event.native_id else event.seq
        if not event.own and event.standing != Standing.REPLACED:
            following = event.seq
        elif event.own and following in inner and came_at > following and event.kind != Kind.PROMPT:
            event.standing = Standing.REPLACED


def _of_others(events: Sequence[Placed]) -> list[int]:
    """Lists the events that other sources brought, and that count."""
    return [event.seq for event in events if not event.own and event.standing != Standing.REPLACED]


def _merge(held: Sequence[Placed], read: Sequence[Placed]) -> list[Placed]:
    """Puts events in the order that was read, with each event that it lacks behind the one that it followed."""
    present = {event.seq for event in read}
    followers: dict[int | None, list[Placed]] = defaultdict(list)
    anchor = None
    for event in held:
        if event.seq in present:
            anchor = event.seq
        else:
            followers[anchor].append(event)
    body = [placed for event in read for placed in (event, *followers[event.seq])]
    unanchored = followers[None]
    # A thread that goes on in a second file may have had that file read first.
    theirs, ours = _first_time(unanchored), _first_time(read)
    return body + unanchored if theirs and ours and ours < theirs else unanchored + body


def _first_time(events: Sequence[Placed]) -> datetime | None:
    return next((event.at for event in events if event.at), None)


def _mark_rewinds(ordered: Sequence[Placed], source_id: UUID) -> None:
    """Marks what a source's rewinds withdrew of its own events. It walks backwards, to visit each event once."""
    present = [event for event in ordered if event.standing in _IN_TRANSCRIPT]
    first_index: dict[str | None, int] = {}
    for index, event in enumerate(present):
        first_index.setdefault(event.native_id, index)
    withdrawn_from = len(present)
    for index in reversed(range(len(present))):
        if (event := present[index]).source_id != source_id:
            continue
        event.standing = Standing.REWOUND if event.rewound or index >= withdrawn_from else Standing.LIVE
        if event.rewinds:
            withdrawn_from = min(withdrawn_from, first_index.get(event.rewinds, index + 1))
