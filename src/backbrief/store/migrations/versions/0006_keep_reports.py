"""Keep usage sums, closed items, stand-up runs, config stamps and marks"""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    _sum_usage()
    op.add_column("session_cards", sa.Column("traits", JSONB(), server_default=sa.text("'{}'::jsonb"), nullable=False))
    op.execute("UPDATE session_cards SET built_with = ''")  # so that the fleet builds them again, with traits
    op.create_table(
        "closed_items",
        _session(primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("item", JSONB(), nullable=False),
        sa.Column("siblings", JSONB(), nullable=False),
        _now("closed_at"),
    )
    op.create_table("digest_runs", sa.Column("scope", sa.BigInteger(), primary_key=True), _now("ran_at"))
    op.create_table(
        "digest_told",
        _session(primary_key=True),
        sa.Column("scope", sa.BigInteger(), primary_key=True),
        sa.Column("edition", sa.Text(), nullable=False),
    )
    op.create_table(
        "digest_narratives",
        sa.Column("input_hash", sa.Text(), primary_key=True),
        sa.Column("session_ids", ARRAY(sa.Uuid()), nullable=False),
        sa.Column("paragraph", JSONB(), nullable=False),
        _now("created_at"),
    )
    op.create_table(
        "config_stamps",
        sa.Column("session_id", sa.Uuid(), primary_key=True),
        sa.Column("stamp", sa.Text(), nullable=False, index=True),
        _now("taken_at"),
    )
    op.create_index("archive_sessions_began_idx", "archive_sessions", [sa.text("COALESCE(started_at, active_at)")])
    op.create_table("marks", sa.Column("name", sa.Text(), primary_key=True), _now("at"))


def _sum_usage() -> None:
    op.create_table(
        "usage_quarters",
        _session(index=True),
        sa.Column("at", sa.DateTime(timezone=True), index=True),
        sa.Column("model", sa.Text()),
        sa.Column("provider", sa.Text()),
        sa.Column("auxiliary", sa.Boolean(), nullable=False),
        sa.Column("calls", sa.Integer(), nullable=False),
        sa.Column("unpriced_calls", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Float(), nullable=False) for name in ("input", "output", "cache_read", "cache_write")),
        sa.Column("cost_usd", sa.Float()),
    )
    op.execute("""
        INSERT INTO usage_quarters
        SELECT session_id, date_bin('15 minutes', at, 'epoch'), model, provider, auxiliary, count(*),
               count(*) FILTER (WHERE cost_usd IS NULL AND greatest(input, output, cache_read, cache_write) > 0),
               sum(input), sum(output), sum(cache_read), sum(cache_write), sum(cost_usd)
        FROM usage_calls WHERE copy_of IS NULL GROUP BY 1, 2, 3, 4, 5
    """)


def _session(**options: Any) -> sa.Column[Any]:
    owner = sa.ForeignKey("archive_sessions.id", ondelete="CASCADE")
    return sa.Column("session_id", sa.Uuid(), owner, nullable=False, **options)


def _now(name: str) -> sa.Column[Any]:
    return sa.Column(name, sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False)
