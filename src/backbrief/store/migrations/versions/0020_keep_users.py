"""Keep whose each session and each push token is"""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("archive_sessions", sa.Column("user_name", sa.Text()))
    op.add_column("archive_sessions", sa.Column("commit_author", sa.Text()))
    op.add_column("api_tokens", sa.Column("user_name", sa.Text()))
