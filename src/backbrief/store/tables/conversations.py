"""Applications' conversations. The ledger has their events; these rows have the messages as they were sent."""

from sqlalchemy import JSON, Column, Integer, Table, Text, UniqueConstraint, Uuid

from backbrief.store.tables.base import metadata, owning_session, stamp

# JSON and not JSONB throughout: it keeps a NUL, and the order of keys.
conversations = Table(
    "conversations",
    metadata,
    owning_session(primary_key=True),
    Column("owner", Uuid, nullable=False, index=True),
    Column("options", JSON, nullable=False),
    Column("open_calls", JSON, nullable=False),
    # These three are numbers of runs, with 0 for none.
    Column("last_run", Integer, nullable=False),
    Column("last_meaningful_run", Integer, nullable=False),
    Column("last_instructed_run", Integer, nullable=False),
)

conversation_runs = Table(
    "conversation_runs",
    metadata,
    owning_session(primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    # Derived from the application's id for the run, which may be any text.
    Column("key", Uuid, nullable=False),
    # Of the messages before redaction. It tells a retry from another run under the same id.
    Column("sha256", Text, nullable=False),
    Column("messages", JSON, nullable=False),
    Column("first_seq", Integer, nullable=False),
    # The earliest run with a tool call that this one answers, or else this one.
    Column("answers_run", Integer, nullable=False),
    stamp("created_at"),
    UniqueConstraint("session_id", "key"),
)
