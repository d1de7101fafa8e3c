"""Who may use the API, and how far each machine that pushes has come."""

from sqlalchemy import BigInteger, Column, DateTime, ForeignKey, Index, Table, Text, Uuid, text

from backbrief.store.tables.base import json_array, metadata, moment, stamp

api_tokens = Table(
    "api_tokens",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),
    stamp("created_at"),
    moment("last_used_at"),
    moment("revoked_at"),
    # The only host that a push token may upload for. Null until its first upload.
    Column("host", Text),
    # Whose sessions it uploads. Null until an upload names a user.
    Column("user_name", Text),
    # A revoked token stays on the list, and gives up its name.
    Index("api_tokens_name_idx", "name", unique=True, postgresql_where=text("revoked_at IS NULL")),
)

# The codes of login links, and the cookies of browsers.
logins = Table(
    "logins",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    # Null for what came of a link, whose maker had the database itself.
    Column("token_sha256", Text, ForeignKey("api_tokens.sha256", ondelete="CASCADE")),
    Column("expires_at", DateTime(timezone=True), nullable=False),
)

push_senders = Table(
    "push_senders",
    metadata,
    Column("id", Uuid, primary_key=True),
    # Raised after every write. It goes back in time with a restored backup, which is how the sender learns of that.
    Column("receipt", BigInteger, nullable=False),
    # The archive's `exclude` rules at the last write: once one is lifted, what it kept out has to come again.
    json_array("excluded"),
)
