"""What the search index costs to build and to ask, on the archive at hand: `python -m benchmarks.speed.search_speed`.

Use a scratch archive on this machine. The index is rebuilt in a transaction that is rolled back, and imports wait.
"""

import statistics
import time

import psutil
from sqlalchemy import text

from backbrief.context import Archive, open_archive
from backbrief.ledger.filters import Filters
from backbrief.search.find import search
from backbrief.search.index import index_sessions

QUERIES = ("test", "failing tests -python", '"git commit"', "README.md", "fix the build error", "xylophone")
RUNS = 5


def time_indexing(archive: Archive) -> None:
    with archive.engine.connect() as connection:
        sessions = connection.scalars(text("SELECT id FROM archive_sessions")).all()
        events = connection.scalar(text("SELECT count(*) FROM archive_messages"))
        connection.execute(text("DELETE FROM search_passages"))
        processes = (psutil.Process(), psutil.Process(connection.scalar(text("SELECT pg_backend_pid()"))))
        start, spent = time.perf_counter(), [sum(process.cpu_times()[:2]) for process in processes]
        for session_id in sessions:
            index_sessions(connection, [session_id])
        here, there = (sum(process.cpu_times()[:2]) - before for process, before in zip(processes, spent, strict=True))
        print(f"{len(sessions):,} sessions, {events:,} events indexed in {time.perf_counter() - start:.1f} s")
        print(f"CPU: {here:.1f} s here, {there:.1f} s in Postgres")


def time_queries(archive: Archive) -> None:
    for query in QUERIES:
        times = []
        for _ in range(RUNS):
            start = time.perf_counter()
            found = search(archive, query, Filters(), 10)
            times.append((time.perf_counter() - start) * 1000)
        print(f"{query:25} {len(found):2} sessions, median {statistics.median(times):4.0f} ms")


if __name__ == "__main__":
    time_queries(open_archive())
    time_indexing(open_archive())
