"""Keep tokens' hosts, gone files and what `forget` needs, and drop times that lie in the future"""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

_AHEAD = "> now() + interval '1 day'"


def upgrade() -> None:
    op.add_column("api_tokens", sa.Column("host", sa.Text()))
    op.add_column("sources", sa.Column("is_gone", sa.Boolean(), server_default="false", nullable=False))
    op.create_table("forgotten_origins", sa.Column("origin", sa.BigInteger(), primary_key=True, autoincrement=False))
    op.create_table(
        "case_files",
        sa.Column("session_id", sa.Uuid(), sa.ForeignKey("archive_sessions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("path", sa.Text(), primary_key=True),
    )
    ahead = f"SELECT id FROM archive_sessions WHERE ended_at {_AHEAD}"
    op.execute(f"UPDATE session_cards SET built_with = '' WHERE session_id IN ({ahead})")
    for table in ("archive_messages", "usage_calls", "usage_quarters"):
        op.execute(f"UPDATE {table} SET at = NULL WHERE at {_AHEAD} AND session_id IN ({ahead})")
    op.execute(f"""
        UPDATE archive_sessions AS session SET (started_at, ended_at) = (
            SELECT min(at), max(at) FROM archive_messages
            WHERE session_id = session.id AND copy_of IS NULL AND NOT inherited
        ) WHERE ended_at {_AHEAD}
    """)
