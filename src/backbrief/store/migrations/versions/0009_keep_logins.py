"""Keep the logins of browsers, and index what the pages filter by"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "logins",
        sa.Column("sha256", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("token_sha256", sa.Text(), sa.ForeignKey("api_tokens.sha256", ondelete="CASCADE")),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    )
    for table, column in (
        ("archive_sessions", "harness"),
        ("archive_sessions", "host"),
        ("agent_summaries", "provider"),
        ("usage_quarters", "provider"),
    ):
        op.create_index(f"{table}_{column}_idx", table, [column])
