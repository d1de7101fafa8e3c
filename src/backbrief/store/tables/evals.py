"""Eval runs. A row holds all that its job needs, so a judge worker shares no files with whoever started the run."""

from sqlalchemy import Boolean, Column, Float, ForeignKey, Integer, Table, Text, UniqueConstraint, Uuid
from sqlalchemy.dialects.postgresql import JSONB

from backbrief.store.tables.base import json_object, metadata, moment, owning_session, stamp

eval_runs = Table(
    "eval_runs",
    metadata,
    Column("id", Uuid, primary_key=True),
    Column("plan", JSONB, nullable=False),
    # As begun, so that a report can tell when rows have gone with a forgotten session.
    Column("size", Integer, nullable=False),
    stamp("created_at"),
)

# Where `--add-case` has written a session, so that `forget` can delete it.
case_files = Table("case_files", metadata, owning_session(primary_key=True), Column("path", Text, primary_key=True))

eval_scores = Table(
    "eval_scores",
    metadata,
    Column("id", Uuid, primary_key=True),
    Column("run_id", Uuid, ForeignKey("eval_runs.id", ondelete="CASCADE"), nullable=False),
    Column("position", Integer, nullable=False),
    Column("arm", Integer, nullable=False),
    Column("session_id", Uuid, ForeignKey("archive_sessions.id", ondelete="CASCADE"), index=True),
    # No foreign key: a summary that is deleted leaves its score behind.
    Column("summary_id", Uuid),
    # Null where the transcript is the archived session itself.
    Column("golden_case", JSONB(none_as_null=True)),
    Column("local_only", Boolean, nullable=False),
    json_object("segments"),
    Column("result", JSONB, nullable=False),
    Column("status", Text, nullable=False),
    Column("score", Float),
    moment("scored_at"),
    UniqueConstraint("run_id", "position", "arm"),
)
