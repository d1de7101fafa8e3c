"""Take pushes from other machines"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "api_tokens",
        sa.Column("sha256", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("last_used_at", sa.DateTime(timezone=True)),
        sa.Column("revoked_at", sa.DateTime(timezone=True)),
    )
    op.create_index("api_tokens_name_idx", "api_tokens", ["name"], unique=True, postgresql_where="revoked_at IS NULL")
    op.create_table(
        "push_senders",
        sa.Column("id", sa.Uuid(), primary_key=True),
        sa.Column("receipt", sa.BigInteger(), nullable=False),
        sa.Column("excluded", postgresql.JSONB(), server_default=sa.text("'[]'::jsonb"), nullable=False),
    )
    op.add_column("archive_sessions", sa.Column("local_only", sa.Boolean(), server_default="false", nullable=False))
