"""Work that is owed. The broker only carries word that a row here is worth a look."""

from sqlalchemy import BigInteger, Column, Index, Integer, SmallInteger, Table, Text, text

from backbrief.store.tables.base import metadata, moment, stamp

jobs = Table(
    "jobs",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("wanted", BigInteger, nullable=False, server_default="1"),
    Column("done", BigInteger, nullable=False, server_default="0"),
    # The last `wanted` that asked for the work to be redone even if nothing changed.
    Column("forced", BigInteger, nullable=False, server_default="0"),
    Column("priority", SmallInteger, nullable=False),
    Column("token", BigInteger, nullable=False, server_default="0"),
    moment("lease_until"),
    stamp("owed_since"),
    stamp("due_at"),
    moment("published_at"),
    moment("finished_at"),
    # Claims in a row that ended in a dead worker or an exception.
    Column("crashes", Integer, nullable=False, server_default="0"),
    # Runs in a row that ended in an expected failure, such as a chain with no provider left.
    Column("failures", Integer, nullable=False, server_default="0"),
    moment("parked_at"),
    Column("note", Text),
    Column("result", Text),
    Index("jobs_owed_idx", "kind", "due_at", postgresql_where=text("wanted > done")),
)
