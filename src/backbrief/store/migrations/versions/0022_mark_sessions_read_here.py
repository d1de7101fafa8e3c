"""Tell the sessions that the archive has read itself from those that were pushed under the same host's name."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.add_column("archive_sessions", sa.Column("was_read_here", sa.Boolean, nullable=False, server_default="false"))
    # A pushed file has no stamp.
    op.execute("""
        UPDATE archive_sessions AS session SET was_read_here = true
        FROM archive_messages AS event JOIN sources AS source ON source.id = event.source_id
        WHERE event.session_id = session.id AND event.seq = 1 AND source.stamp IS NOT NULL
    """)
