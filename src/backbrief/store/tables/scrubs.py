"""How far the archive has been redacted by each version of the rules, and where secrets were found."""

from sqlalchemy import Column, ForeignKey, Integer, Table, Text, Uuid

from backbrief.store.tables.base import json_array, metadata, moment

scrub_progress = Table(
    "scrub_progress",
    metadata,
    Column("rules_version", Integer, primary_key=True, autoincrement=False),
    # The table that is being gone through, and the key of its last row that is done.
    Column("table_name", Text, nullable=False),
    json_array("last_key"),
    moment("finished_at"),
)

# Kept until `scrub` has listed them, so that the user learns what to rotate.
scrub_findings = Table(
    "scrub_findings",
    metadata,
    Column("session_id", Uuid, ForeignKey("archive_sessions.id", ondelete="CASCADE"), index=True),
    Column("kind", Text, nullable=False),
    # An event's reference, or a table's name.
    Column("place", Text, nullable=False),
)
