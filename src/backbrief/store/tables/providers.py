"""What the whole fleet knows of model providers: which are down, what is in flight, and what has been spent."""

from sqlalchemy import BigInteger, Boolean, Column, Float, Index, Integer, Table, Text, text

from backbrief.store.tables.base import metadata, moment, stamp

provider_health = Table(
    "provider_health",
    metadata,
    Column("key", Text, primary_key=True),
    Column("failures", Integer, nullable=False, server_default="0"),
    moment("down_until"),
    Column("reason", Text),
    Column("result", Text),
)

model_calls = Table(
    "model_calls",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("key", Text, nullable=False),
    Column("provider", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("local", Boolean, nullable=False),
    stamp("started_at", index=True),
    moment("deadline_at"),
    moment("ended_at"),
    Column("result", Text),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    # The worst case, until the provider says what was used.
    Column("cost_usd", Float),
    Column("worst_usd", Float),
    # Above 1 in a row that old status calls were folded into. Such a row has no deadline.
    Column("calls", Integer, nullable=False, server_default="1"),
    Index(
        "model_calls_unfolded_idx", "started_at", postgresql_where=text("purpose = 'live' AND deadline_at IS NOT NULL")
    ),
)
