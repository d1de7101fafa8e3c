"""How long a scrape takes at 30,000 sessions and 300,000 model calls: `python -m benchmarks.speed.metrics_speed`.

It runs under a real `up`, with the sessions of `report_speed`.
"""

import os
from pathlib import Path
from statistics import median
from time import perf_counter

import httpx
import psutil
from sqlalchemy import text

from backbrief.context import open_archive
from backbrief.local.addresses import web_url
from backbrief.local.state import running_processes
from benchmarks.scratch_archive import scratch_archive
from benchmarks.speed.page_speed import RUNS, cpu_ms
from benchmarks.speed.report_speed import fill

MODEL_CALLS = 300_000

_FILL = f"""
    INSERT INTO jobs (kind, subject, done, priority, result, finished_at)
    SELECT kind, id, 1, 3, 'ok', now()
    FROM archive_sessions, unnest(ARRAY['ingest', 'card', 'summarize', 'facts']) AS kind
    ON CONFLICT DO NOTHING;
    INSERT INTO sources (id, host, path, passed_over)
    SELECT id, host, id, CASE WHEN random() < 0.5 THEN '{{"unknown record": 3}}' ELSE '{{}}' END::jsonb
    FROM archive_sessions;
    INSERT INTO model_calls (key, provider, model, purpose, local, started_at, ended_at, result, input_tokens, cost_usd)
    SELECT 'key', 'hosted', 'model-' || n % 4, 'summary', false, at, at, CASE WHEN n % 9 = 0 THEN 'error' ELSE 'ok' END,
           6000, random() / 100
    FROM generate_series(1, {MODEL_CALLS}) AS n, LATERAL (SELECT now() - n * interval '100 seconds' AS at) AS times;
    VACUUM ANALYZE
"""


def main() -> None:
    with scratch_archive() as scratch:
        token = scratch.run("token", "create", "prometheus", "--scope", "metrics").stdout.strip()
        os.environ.clear()
        os.environ.update(HOME=str(scratch.home), BACKBRIEF_HOME=str(scratch.home))
        fill(archive := open_archive(), Path(scratch.home, "transcripts"))
        with archive.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for statement in _FILL.split(";"):
                connection.execute(text(statement))
        running = running_processes(archive.settings)
        servers = [psutil.Process(each.pid) for each in running if each.name in ("web", "postgres")]
        times, cpu_before = [], cpu_ms(servers)
        for _ in range(RUNS):
            began = perf_counter()
            scrape = httpx.get(
                f"{web_url(archive.settings)}/metrics", headers={"Authorization": f"Bearer {token}"}, timeout=60
            )
            times.append(1000 * (perf_counter() - began))
            scrape.raise_for_status()
        cpu = (cpu_ms(servers) - cpu_before) / RUNS
        print(f"median {median(times):.0f} ms, CPU {cpu:.0f} ms, {len(scrape.content):,} bytes")
        archive.engine.dispose()


if __name__ == "__main__":
    main()
