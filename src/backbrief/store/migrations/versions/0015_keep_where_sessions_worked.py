"""Keep where each session worked, and which sessions a rule has excluded"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0015"
down_revision = "0014"

# A transcript that still exists is read again, which finds more. For the others, the ledger has the absolute paths.
_FILL = r"""
    UPDATE archive_sessions SET worked_in = found.places
    FROM (
        SELECT session_id, jsonb_agg(DISTINCT place) AS places
        FROM archive_messages, LATERAL (
            SELECT jsonb_path_query(detail, '$.edits[*].path') #>> '{}'
            UNION SELECT jsonb_path_query(detail, '$.paths[*]') #>> '{}'
            UNION SELECT (regexp_matches(split_part(text, '<<', 1), '(?<![\w./:~-])~?/[\w.][\w./@+-]*', 'g'))[1]
                WHERE detail ->> 'action' = 'shell'
        ) AS named (place)
        WHERE kind = 'tool_call' AND place ~ '^(~?/|[A-Za-z]:)'
        GROUP BY session_id
    ) AS found
    WHERE id = found.session_id
"""


def upgrade() -> None:
    empty = sa.text("'[]'::jsonb")
    op.add_column("archive_sessions", sa.Column("worked_in", JSONB(), server_default=empty, nullable=False))
    op.add_column("archive_sessions", sa.Column("excluded", sa.Boolean(), server_default="false", nullable=False))
    op.create_table(
        "excluded_sessions",
        sa.Column("session_id", sa.Uuid(), primary_key=True),
        sa.Column("rule", sa.Text(), primary_key=True),
    )
    op.get_bind().exec_driver_sql(_FILL)
