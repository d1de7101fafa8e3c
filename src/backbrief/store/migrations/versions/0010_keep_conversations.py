"""Keep conversations"""

from uuid import UUID

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "conversations",
        _session(),
        sa.Column("owner", sa.Uuid(), nullable=False, index=True),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("options", "open_calls")),
        *(
            sa.Column(name, sa.Integer(), nullable=False)
            for name in ("last_run", "last_meaningful_run", "last_instructed_run")
        ),
    )
    op.create_table(
        "conversation_runs",
        _session(),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("key", sa.Uuid(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("messages", sa.JSON(), nullable=False),
        sa.Column("first_seq", sa.Integer(), nullable=False),
        sa.Column("answers_run", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.UniqueConstraint("session_id", "key"),
    )


def _session() -> "sa.Column[UUID]":
    owner = sa.ForeignKey("archive_sessions.id", ondelete="CASCADE")
    return sa.Column("session_id", sa.Uuid(), owner, primary_key=True)
