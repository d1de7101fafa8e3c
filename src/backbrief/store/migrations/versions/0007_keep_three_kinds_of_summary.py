"""Keep three kinds of summary"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for name in ("sections", "source"):
        op.add_column(
            "agent_summaries", sa.Column(name, JSONB(), server_default=sa.text("'{}'::jsonb"), nullable=False)
        )
    # The nearest that can be known of a summary that was written earlier: all that its session has now.
    op.execute("""
        UPDATE agent_summaries SET source = (
            SELECT jsonb_build_object(
                'spans', jsonb_build_array(jsonb_build_array(coalesce(min(seq), 1), coalesce(max(seq), 0))),
                'text_bytes', coalesce(sum(octet_length(text)), 0)
            ) FROM archive_messages WHERE session_id = agent_summaries.session_id
        ) WHERE status = 'ok'
    """)
    op.create_table(
        "summary_requests",
        sa.Column("id", sa.Uuid(), primary_key=True),
        sa.Column("session_id", sa.Uuid(), sa.ForeignKey("archive_sessions.id", ondelete="CASCADE"), nullable=False),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
    )
