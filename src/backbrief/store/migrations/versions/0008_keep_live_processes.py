"""Keep live processes"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "live_processes",
        sa.Column("id", sa.Uuid(), primary_key=True),
        sa.Column("session_id", sa.Uuid(), sa.ForeignKey("archive_sessions.id", ondelete="CASCADE")),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("program", sa.Text(), nullable=False),
        sa.Column("place", sa.Text()),
        sa.Column("project", sa.Text()),
        sa.Column("folder", sa.Text()),
        sa.Column("names", JSONB(), server_default=sa.text("'[]'::jsonb"), nullable=False),
        sa.Column("local_only", sa.Boolean(), nullable=False),
        sa.Column("has_input", sa.Boolean(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("answered_seq", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("ruled", JSONB(), nullable=False),
        sa.Column("answer", JSONB()),
        sa.Column("asked_text", sa.Text(), server_default="", nullable=False),
        sa.Column("asked_at", sa.DateTime(timezone=True)),
        sa.Column("flowing_since", sa.DateTime(timezone=True)),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("state_since", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
    )
