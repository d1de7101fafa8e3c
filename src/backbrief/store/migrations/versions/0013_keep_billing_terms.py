"""Keep the terms on which each call was billed, and mark as floors the calls that were stored without them"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for column in (
        sa.Column("cache_write_1h", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("tier", sa.Text()),
        sa.Column("region", sa.Text()),
        sa.Column("partial", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("cost_is_floor", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("reader_version", sa.Integer(), server_default="1", nullable=False),
    ):
        op.add_column("usage_calls", column)
    for name in ("partial_calls", "floor_calls"):
        op.add_column("usage_quarters", sa.Column(name, sa.Integer(), server_default="0", nullable=False))

    # These readers kept no tier or cache lifetime, took opening counts as whole, and missed some of Copilot's totals.
    op.execute("""
        UPDATE usage_calls SET
            tier = CASE WHEN harness <> 'copilot-cli' THEN 'unknown' END,
            partial = harness = 'copilot-cli' OR (harness = 'claude-code' AND output <= 40),
            cost_is_floor = coalesce(cost_usd > 0, false)
        FROM archive_sessions WHERE id = session_id AND harness IN ('claude-code', 'codex', 'copilot-cli')
    """)
    op.execute("""
        UPDATE usage_quarters AS quarter SET partial_calls = marked.partial_calls, floor_calls = marked.floor_calls
        FROM (
            SELECT session_id, date_bin('15 minutes', at, 'epoch') AS at, model, provider, auxiliary,
                   count(*) FILTER (WHERE partial) AS partial_calls,
                   count(*) FILTER (WHERE cost_is_floor) AS floor_calls
            FROM usage_calls WHERE copy_of IS NULL AND (partial OR cost_is_floor) GROUP BY 1, 2, 3, 4, 5
        ) AS marked
        WHERE quarter.session_id = marked.session_id
          AND (quarter.at, quarter.model, quarter.provider, quarter.auxiliary)
              IS NOT DISTINCT FROM (marked.at, marked.model, marked.provider, marked.auxiliary)
    """)
    # A scan would find only the watched files, and not those that `import` was given. A pushed file has no stamp.
    op.execute("""
        INSERT INTO jobs (kind, subject, priority)
        SELECT 'ingest', CAST(id AS text), 6 FROM sources
        WHERE stamp IS NOT NULL AND harness IN (
            'amp', 'atif', 'claude-code', 'codex', 'copilot-cli', 'gemini-cli', 'hermes', 'kimi', 'opencode', 'pi',
            'zen-agent'
        )
        ON CONFLICT (kind, subject) DO UPDATE SET wanted = jobs.wanted + 1, owed_since = now()
    """)
