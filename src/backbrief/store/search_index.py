"""Keeps the full-text index in step with the ledger and the summaries."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, text

from backbrief.core.search.passages import Passage, pack
from backbrief.schemas.event import Kind
from backbrief.schemas.summary import CLAIM_SECTIONS
from backbrief.store.tables.search import search_passages

# For a query over `archive_messages`. Shared history is found in the session that owns it.
IS_SEARCHABLE = """
    copy_of IS NULL AND standing <> 'replaced' AND (
        kind IN ('prompt', 'reply') OR detail ?| '{paths,edits}' OR detail->>'notice' IN ('task', 'slash_command')
        OR (kind = 'tool_call' AND detail->>'action' = 'shell')
    )
"""
SEARCHABLE_TEXT = """
    concat_ws(
        ' ',
        CASE WHEN kind NOT IN ('tool_call', 'tool_result') OR detail->>'action' = 'shell' THEN text END,
        (SELECT string_agg(path, ' ') FROM jsonb_array_elements_text(detail->'paths') AS path),
        (SELECT string_agg(edit->>'path', ' ') FROM jsonb_array_elements(detail->'edits') AS edit)
    )
"""

_EVENTS_AT_ONCE = 2_000
_PASSAGES_AT_ONCE = 100
# The commit need not wait for the disk: the card's commit follows, and a card that is lost is built again.
_HOLD = text("""
    SELECT set_config('synchronous_commit', 'off', true) FROM archive_sessions WHERE id = :session_id FOR NO KEY UPDATE
""")
_UNINDEXED = text(f"""
    SELECT seq, kind, {SEARCHABLE_TEXT} FROM archive_messages
    WHERE session_id = :session_id AND {IS_SEARCHABLE}
      AND seq > (SELECT coalesce(max(last_seq), 0) FROM search_passages WHERE session_id = :session_id)
    ORDER BY seq LIMIT {_EVENTS_AT_ONCE}
""")
_ADD = text("""
    INSERT INTO search_passages (session_id, summary_id, first_seq, last_seq, words)
    VALUES (
        :session_id, :summary_id, :first_seq, :last_seq,
        setweight(to_tsvector('backbrief', :requests), 'A') || setweight(to_tsvector('backbrief', :replies), 'B')
            || setweight(to_tsvector('backbrief', :tools), 'C')
    )
""")


def index_new_events(connection: Connection, session_id: UUID) -> None:
    """Holds the session's row, so that nothing which `unindex_events` reports can happen meanwhile."""
    connection.execute(_HOLD, {"session_id": session_id})
    while True:
        events: Sequence[Any] = connection.execute(_UNINDEXED, {"session_id": session_id}).all()
        _add(connection, pack(events), session_id, None)
        if len(events) < _EVENTS_AT_ONCE:
            return


def unindex_events(connection: Connection, session_ids: Sequence[UUID]) -> None:
    """For when old events have begun or ceased to count. The caller holds the sessions' rows, and wants their cards."""
    passage = search_passages.c
    connection.execute(search_passages.delete().where(passage.session_id.in_(session_ids), passage.last_seq > 0))


def index_summary(connection: Connection, session_id: UUID, summary_id: UUID, summary: Mapping[Any, Any]) -> None:
    connection.execute(search_passages.delete().where(search_passages.c.summary_id == summary_id))
    _add(connection, pack((0, Kind.PROMPT, line) for line, _ in summary_lines(summary)), session_id, summary_id)


def summary_lines(summary: Mapping[Any, Any]) -> Iterator[tuple[str, list[str]]]:
    """Each sentence, with the events that it cites."""
    yield from ((line, []) for name in ("request", "next_step") if (line := summary.get(name)))
    yield from ((claim["text"], claim["refs"]) for name in CLAIM_SECTIONS for claim in summary.get(name, ()))


def _add(connection: Connection, passages: Iterable[Passage], session_id: UUID, summary_id: UUID | None) -> None:
    rows = (
        {
            "session_id": session_id,
            "summary_id": summary_id,
            "first_seq": passage.first_seq or None,
            "last_seq": passage.last_seq or None,
            **dict(zip(("requests", "replies", "tools"), passage.texts, strict=True)),
        }
        for passage in passages
    )
    while some := list(islice(rows, _PASSAGES_AT_ONCE)):
        connection.execute(_ADD, some)
