"""Candidate facts and what a person decided of them. Nothing here cascades: a decision outlives its summary."""

from sqlalchemy import CheckConstraint, Column, Table, Text, Uuid

from backbrief.store.tables.base import json_array, metadata, moment, stamp

summary_facts = Table(
    "agent_summary_facts",
    metadata,
    Column("id", Uuid, primary_key=True),
    Column("summary_id", Uuid, index=True),
    Column("session_id", Uuid, index=True),
    Column("project_id", Uuid, index=True),
    Column("subject", Text, nullable=False),
    Column("claim", Text, nullable=False),
    Column("kind", Text, nullable=False),
    json_array("refs"),
    Column("status", Text, nullable=False, server_default="proposed"),
    stamp("created_at"),
    moment("decided_at"),
    moment("source_lost_at"),
    CheckConstraint("status IN ('proposed', 'promoted', 'rejected')", name="status"),
)
