"""Keeps the full-text index in step with the ledger and the summaries."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, text

from backbrief.core.search.passages import Passage, pack
from backbrief.schemas.event import Kind
from backbrief.schemas.summary import CLAIM_SECTIONS, Claim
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
    SELECT set_config('synchronous_commit', 'off', true) FROM archive_sessions WHERE id = ANY(:ids)
    ORDER BY id FOR NO KEY UPDATE
""")
_UNINDEXED = text(f"""
    SELECT place, event.* FROM unnest(CAST(:ids AS uuid[])) WITH ORDINALITY AS asked (id, place) CROSS JOIN LATERAL (
        SELECT seq, kind, {SEARCHABLE_TEXT} FROM archive_messages
        WHERE session_id = asked.id AND {IS_SEARCHABLE}
          AND seq > (SELECT coalesce(max(last_seq), 0) FROM search_passages WHERE session_id = asked.id)
        ORDER BY seq LIMIT {_EVENTS_AT_ONCE}
    ) AS event ORDER BY place, seq
""")
_ADD = text("""
    INSERT INTO search_passages (session_id, summary_id, first_seq, last_seq, words)
    VALUES (
        :session_id, :summary_id, :first_seq, :last_seq,
        setweight(to_tsvector('backbrief', :requests), 'A') || setweight(to_tsvector('backbrief', :replies), 'B')
            || setweight(to_tsvector('backbrief', :tools), 'C')
    )
""")


def index_sessions(connection: Connection, session_ids: Sequence[UUID]) -> None:
    """Indexes the sessions' new events. It locks their rows, so that their old events cannot change meanwhile."""
    connection.execute(_HOLD, {"ids": list(session_ids)})
    while session_ids:
        found = connection.execute(_UNINDEXED, {"ids": list(session_ids)}).all()
        pages = {session_ids[place - 1]: [row[1:] for row in rows] for place, rows in groupby(found, itemgetter(0))}
        _add(connection, ((each, None, passage) for each, events in pages.items() for passage in pack(events)))
        session_ids = [each for each, events in pages.items() if len(events) == _EVENTS_AT_ONCE]


def index_summary(connection: Connection, session_id: UUID, summary_id: UUID, summary: Mapping[Any, Any]) -> None:
    """Replaces a summary's passages. `summary` holds its columns."""
    connection.execute(search_passages.delete().where(search_passages.c.summary_id == summary_id))
    passages = pack((0, Kind.PROMPT, line.text) for line in summary_lines(summary))
    _add(connection, ((session_id, summary_id, passage) for passage in passages))


def summary_lines(summary: Mapping[Any, Any]) -> list[Claim]:
    """Returns each sentence in a summary's columns, with the events that it cites."""
    uncited = [Claim(text=line, refs=[]) for name in ("request", "next_step") if (line := summary.get(name))]
    return uncited + [Claim(**claim) for name in CLAIM_SECTIONS for claim in summary.get(name) or ()]


def _add(connection: Connection, passages: Iterable[tuple[UUID, UUID | None, Passage]]) -> None:
    rows = (
        {
            "session_id": session_id,
            "summary_id": summary_id,
            "first_seq": passage.first_seq or None,
            "last_seq": passage.last_seq or None,
            **dict(zip(("requests", "replies", "tools"), passage.texts, strict=True)),
        }
        for session_id, summary_id, passage in passages
    )
    while some := list(islice(rows, _PASSAGES_AT_ONCE)):
        connection.execute(_ADD, some)
