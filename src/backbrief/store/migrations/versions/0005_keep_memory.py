"""Keep memory"""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("agent_summary_facts", sa.Column("author", sa.Text(), server_default="summarizer", nullable=False))
    op.add_column("agent_summary_facts", sa.Column("reason", sa.Text()))
    _create_memory()
    _create_indexes()
    # Undecided candidates are proposed again, this time merged and with their sightings.
    op.execute("DELETE FROM agent_summary_facts WHERE status = 'proposed'")
    op.execute("UPDATE jobs SET wanted = wanted + 1, owed_since = now() WHERE kind = 'facts'")


def _create_memory() -> None:
    op.create_table(
        "memory_facts",
        sa.Column("id", sa.Uuid(), primary_key=True),
        sa.Column("project_id", sa.Uuid(), index=True),
        *_wording(),
        sa.Column("confidence", sa.Text(), nullable=False),
        sa.Column("edited", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("session_id", sa.Uuid(), index=True),
        _stamp("created_at"),
        sa.Column("source_lost_at", sa.DateTime(timezone=True)),
        sa.Column("retired_at", sa.DateTime(timezone=True)),
        sa.Column("reason", sa.Text()),
        sa.Column("superseded_by", sa.Uuid(), index=True),
    )
    op.create_table(
        "fact_sightings",
        sa.Column("fact_id", sa.Uuid(), primary_key=True),
        sa.Column("session_id", sa.Uuid(), sa.ForeignKey("archive_sessions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("source_id", sa.Uuid(), primary_key=True),
        *_wording(),
        _stamp("seen_at"),
    )
    op.create_index("fact_sightings_session_idx", "fact_sightings", ["session_id", "source_id"])
    op.create_table(
        "fact_consolidations",
        sa.Column("project_id", sa.Uuid(), primary_key=True),
        sa.Column("input_hash", sa.Text(), nullable=False),
        _stamp("finished_at"),
    )


def _create_indexes() -> None:
    op.create_table(
        "fact_keys",
        sa.Column("key", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("fact_id", sa.Uuid(), primary_key=True, index=True),
    )
    op.create_table(
        "memory_terms",
        sa.Column("fact_id", sa.Uuid(), primary_key=True),
        sa.Column("term", sa.Text(collation="C"), primary_key=True),
        sa.Column("project_id", sa.Uuid()),
        sa.Column("weight", sa.REAL(), nullable=False),
    )
    covered = ["fact_id", "weight"]
    op.create_index("memory_terms_term_idx", "memory_terms", ["term", "project_id"], postgresql_include=covered)


def _wording() -> list[sa.Column[Any]]:
    texts = [sa.Column(name, sa.Text(), nullable=False) for name in ("subject", "claim", "kind", "author")]
    return [*texts, sa.Column("refs", postgresql.JSONB(), server_default=sa.text("'[]'::jsonb"), nullable=False)]


def _stamp(name: str) -> sa.Column[Any]:
    return sa.Column(name, sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False)
