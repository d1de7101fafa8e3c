"""Keep the lines that a person has dismissed from the stand-up, and the items that they have reopened"""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("closed_items", sa.Column("reopened", sa.Boolean(), server_default="false", nullable=False))
    op.create_table(
        "dismissed_needs",
        sa.Column("session_id", sa.Uuid(), sa.ForeignKey("archive_sessions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
    )
