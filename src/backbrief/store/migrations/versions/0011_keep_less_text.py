"""Keep fingerprints of facts whose words were forgotten, and sums of old status calls"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "fact_fingerprints",
        sa.Column("fingerprint", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("fact_id", sa.Uuid(), primary_key=True),
    )
    op.add_column("model_calls", sa.Column("calls", sa.Integer(), server_default="1", nullable=False))
    op.execute("ALTER TABLE model_calls ALTER input_tokens TYPE bigint, ALTER output_tokens TYPE bigint")
    unfolded = sa.text("purpose = 'live' AND deadline_at IS NOT NULL")
    op.create_index("model_calls_unfolded_idx", "model_calls", ["started_at"], postgresql_where=unfolded)
