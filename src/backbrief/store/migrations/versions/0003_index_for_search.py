"""Index sessions for search"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # No stop words: `up`, `all` and `not` mean something in a command. Words that are not ASCII are stemmed as Russian,
    # which changes only Cyrillic.
    op.execute("CREATE TEXT SEARCH DICTIONARY backbrief_english (TEMPLATE = snowball, LANGUAGE = english)")
    op.execute("CREATE TEXT SEARCH DICTIONARY backbrief_russian (TEMPLATE = snowball, LANGUAGE = russian)")
    op.execute("CREATE TEXT SEARCH CONFIGURATION backbrief (COPY = pg_catalog.simple)")
    op.execute("ALTER TEXT SEARCH CONFIGURATION backbrief ALTER MAPPING FOR asciiword WITH backbrief_english")
    op.execute("ALTER TEXT SEARCH CONFIGURATION backbrief ALTER MAPPING FOR word WITH backbrief_russian")
    op.create_table(
        "search_passages",
        sa.Column("id", sa.BigInteger(), primary_key=True),
        sa.Column("session_id", sa.Uuid(), sa.ForeignKey("archive_sessions.id", ondelete="CASCADE"), nullable=False),
        sa.Column("first_seq", sa.Integer()),
        sa.Column("last_seq", sa.Integer()),
        sa.Column("summary_id", sa.Uuid(), sa.ForeignKey("agent_summaries.id", ondelete="CASCADE")),
        sa.Column("words", postgresql.TSVECTOR(), nullable=False),
    )
    op.create_index("search_passages_session_idx", "search_passages", ["session_id", "last_seq"])
    of_summaries = sa.text("summary_id IS NOT NULL")
    op.create_index("search_passages_summary_idx", "search_passages", ["summary_id"], postgresql_where=of_summaries)
    op.create_index("search_passages_words_idx", "search_passages", ["words"], postgresql_using="gin")
    # A session is indexed when its card is built.
    op.execute("UPDATE session_cards SET built_with = ''")
