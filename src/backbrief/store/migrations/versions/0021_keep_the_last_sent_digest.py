"""Keep what the last stand-up that reached the webhook was made of"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.create_table(
        "last_sent_digest",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("asked", JSONB(), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("session_ids", ARRAY(sa.Uuid()), nullable=False),
    )
