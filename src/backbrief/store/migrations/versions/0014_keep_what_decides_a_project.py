"""Keep what decides each session's project, and which projects were merged"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("archive_sessions", sa.Column("root", sa.Text()))
    op.add_column("archive_sessions", sa.Column("recorded_remote", sa.Text()))
    op.add_column("project_roots", sa.Column("pinned", sa.Boolean(), server_default="false", nullable=False))
    op.create_table(
        "merged_projects",
        sa.Column("id", sa.Uuid(), primary_key=True),
        sa.Column("project_id", sa.Uuid(), sa.ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
        sa.Column("remote", sa.Text()),
        sa.Column("by_hand", sa.Boolean(), nullable=False),
    )
    op.create_index("merged_projects_project_id_idx", "merged_projects", ["project_id"])
    op.create_table(
        "shown_remotes",
        sa.Column("session_id", sa.Uuid(), sa.ForeignKey("archive_sessions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("last_seq", sa.Integer(), nullable=False),
        sa.Column("remote", sa.Text()),
        sa.Column("basis", sa.Integer()),
    )
    # `forget` used to leave these behind.
    unused = """
        SELECT id FROM projects WHERE NOT EXISTS (SELECT FROM archive_sessions WHERE project_id = projects.id)
        AND NOT EXISTS (SELECT FROM memory_facts WHERE project_id = projects.id AND retired_at IS NULL)
    """
    op.execute(f"DELETE FROM project_roots WHERE project_id IN ({unused})")
    op.execute(f"DELETE FROM projects WHERE id IN ({unused})")
    # A project with no remote has one root. In any other, a session's is the longest that holds its folder.
    op.execute(r"""
        UPDATE archive_sessions AS session SET recorded_remote = projects.remote, root = coalesce((
            SELECT root FROM project_roots WHERE project_id = projects.id
            AND (projects.remote IS NULL OR starts_with(lower(replace(cwd, '\', '/')) || '/', lower(root) || '/'))
            ORDER BY length(root) DESC LIMIT 1
        ), '') FROM projects WHERE projects.id = session.project_id
    """)
