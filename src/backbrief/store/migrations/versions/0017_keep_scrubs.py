"""Keep how far a scrub has come, and what it found"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "scrub_progress",
        sa.Column("rules_version", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("table_name", sa.Text(), nullable=False),
        sa.Column("last_key", JSONB(), nullable=False, server_default=sa.text("'[]'::jsonb")),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
    )
    op.create_table(
        "scrub_findings",
        sa.Column("session_id", sa.Uuid(), sa.ForeignKey("archive_sessions.id", ondelete="CASCADE")),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
    )
    op.create_index("scrub_findings_session_id_idx", "scrub_findings", ["session_id"])
