"""Running processes. A row holds only the latest snapshot, and goes when its process does."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Table, Text, Uuid
from sqlalchemy.dialects.postgresql import JSONB

from backbrief.store.tables.base import json_array, metadata, moment, stamp

live_processes = Table(
    "live_processes",
    metadata,
    Column("id", Uuid, primary_key=True),
    Column("session_id", Uuid, ForeignKey("archive_sessions.id", ondelete="CASCADE")),
    Column("source", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("program", Text, nullable=False),
    Column("place", Text),
    Column("project", Text),
    Column("folder", Text),
    json_array("names"),
    Column("local_only", Boolean, nullable=False),
    Column("has_input", Boolean, nullable=False),
    Column("text", Text, nullable=False),
    # Raised with each change of `text`. An answer is kept only if it is of a later one than `answered_seq`.
    Column("seq", BigInteger, nullable=False),
    Column("answered_seq", BigInteger, nullable=False, server_default="0"),
    Column("ruled", JSONB, nullable=False),
    Column("answer", JSONB(none_as_null=True)),
    Column("asked_text", Text, nullable=False, server_default=""),
    moment("asked_at"),
    moment("flowing_since"),
    Column("state", Text, nullable=False),
    stamp("state_since"),
    stamp("seen_at"),
)
