"""Keep commits, and their links to sessions"""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0018"
down_revision = "0017"


def _json(name: str, empty: str) -> sa.Column[Any]:
    return sa.Column(name, JSONB(), server_default=sa.text(f"'{empty}'::jsonb"), nullable=False)


def _owner(name: str, table: str, *, primary_key: bool = True) -> sa.Column[Any]:
    owner = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, sa.Uuid(), owner, nullable=False, primary_key=primary_key)


def upgrade() -> None:
    op.create_table(
        "clones",
        sa.Column("id", sa.Uuid(), primary_key=True),
        _owner("project_id", "projects", primary_key=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        _json("bookmark", "{}"),
    )
    op.create_table(
        "commits",
        _owner("project_id", "projects"),
        sa.Column("sha", sa.Text(collation="C"), primary_key=True, index=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("author_email", sa.Text(), nullable=False),
        sa.Column("authored_at", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Column("committed_at", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Column("is_merge", sa.Boolean(), nullable=False),
        _json("files", "[]"),
        _json("lines", "[]"),
        sa.Column("gap", sa.Text()),
        sa.Column("branch", sa.Text()),
        sa.Column("pull_request", sa.Integer()),
        sa.Column("landed_at", sa.DateTime(timezone=True)),
        sa.Column("dropped", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("revision", sa.Integer(), server_default="1", nullable=False),
        sa.Column("linked", sa.Integer(), server_default="0", nullable=False),
    )
    op.create_index("commits_pending_idx", "commits", ["project_id"], postgresql_where=sa.text("revision > linked"))
    op.create_table(
        "commit_links",
        sa.Column("project_id", sa.Uuid(), primary_key=True),
        sa.Column("sha", sa.Text(collation="C"), primary_key=True),
        _owner("session_id", "archive_sessions"),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("ground", sa.Text(), nullable=False),
        sa.Column("lines", sa.Integer(), nullable=False),
        _json("refs", "[]"),
        _json("request_refs", "[]"),
        _json("verification", "{}"),
        sa.Column("changed_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(
            ["project_id", "sha"], ["commits.project_id", "commits.sha"], ondelete="CASCADE", onupdate="CASCADE"
        ),
    )
    op.create_index("commit_links_session_id_idx", "commit_links", ["session_id"])
    op.create_table(
        "session_traces",
        _owner("session_id", "archive_sessions"),
        sa.Column("traced_as", sa.Text(), nullable=False),
        _json("trace", "{}"),
    )
    op.create_table(
        "opened_pull_requests",
        _owner("session_id", "archive_sessions"),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("branch", sa.Text()),
    )
