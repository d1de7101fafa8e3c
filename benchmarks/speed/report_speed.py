"""How long the reports take on 30,000 sessions and 900,000 calls: `python -m benchmarks.speed.report_speed`.

One invented session is copied over a year, in a scratch database. Times are those of the services, without HTTP,
and of `digest` as a whole command.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, Table, text

from backbrief.context import Archive, open_archive
from backbrief.digest import open_items, standup
from backbrief.ledger.queries.usage import roll_up
from backbrief.local.binaries import Binaries, servers_folder
from backbrief.store.migrate import migrate
from backbrief.store.tables import derived, ledger
from backbrief.usage import compare, marks, outcomes
from backbrief.usage import report as usage
from tests.support.archive import import_files, parser_fix
from tests.support.servers import running_servers

SESSIONS, CALLS, RUNS = 30_000, 30, 11

_ID = "md5(n::text)::uuid"
_ENDED = f"now() - n * interval '365 days' / {SESSIONS}"
_MODEL = "'model-' || n % 4"
_FILL = f"""
    INSERT INTO usage_calls (session_id, call_id, at, model, provider, input, output, cache_read, cache_write,
                             is_total, auxiliary, cost_usd)
    SELECT {_ID}, call, {_ENDED} - call * interval '1 minute', {_MODEL}, 'anthropic', 100, n % 900, 9000, 500,
           false, false, random() / 10
    FROM generate_series(1, {SESSIONS}) AS n, generate_series(1, {CALLS}) AS call;
    INSERT INTO agent_summaries (id, session_id, kind, prompt_version, status, revision, prompt_hash, request, outcome,
                                 done, open_items)
    SELECT {_ID}, {_ID}, 'coding_session', 'v1', 'ok', 9, 'hash', 'Fix the parser.',
           (ARRAY['partial', 'finished', 'finished', 'blocked', 'finished'])[n % 5 + 1],
           jsonb_build_array(jsonb_build_object('text', repeat('Edited it. ', 80), 'refs', ARRAY['e4'])),
           CASE WHEN n % 5 = 0 THEN '[{{"text": "Ask for access.", "refs": ["e8"]}}]' ELSE '[]' END::jsonb
    FROM generate_series(1, {SESSIONS}) AS n
"""


def copy_first_row(connection: Connection, table: Table, **changes: str) -> None:
    names = [column.name for column in table.c if column.computed is None]
    values = ", ".join(changes.get(name, f"first.{name}") for name in names)
    source = f"(SELECT * FROM {table.name} LIMIT 1) AS first, generate_series(1, {SESSIONS}) AS n"
    connection.execute(text(f"INSERT INTO {table.name} ({', '.join(names)}) SELECT {values} FROM {source}"))


def fill(archive: Archive, folder: Path) -> None:
    transcript = parser_fix()
    for number in range(CALLS - 4):
        transcript.shell(f"pytest tests/test_{number}.py", "2 passed in 0.1s")
    import_files(transcript.reply("All tests pass.").write(folder))
    times = {"ended_at": _ENDED, "started_at": f"{_ENDED} - interval '30 minutes'"}
    family = {"subagent": "n % 10 = 1", "parent_id": "CASE WHEN n % 10 = 1 THEN md5((n + 1)::text)::uuid END"}
    traits = f"traits || jsonb_build_object('model', {_MODEL}, 'stamp', left(md5((n / 3000)::text), 12))"
    with archive.engine.begin() as connection:
        copy_first_row(connection, ledger.sessions, id=_ID, native_id="n", host="'host' || n % 3", **times, **family)
        copy_first_row(connection, derived.cards, session_id=_ID, traits=traits)
        for statement in _FILL.split(";"):
            connection.execute(text(statement))
        roll_up(connection, connection.scalars(text("SELECT id FROM archive_sessions")).all())
    with archive.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE"))
    marks.add_mark(archive, "change", "180d")


def run_digest(_archive: Archive) -> None:
    subprocess.run([sys.executable, "-m", "backbrief", "digest"], check=True, stdout=subprocess.DEVNULL)


REPORTS: dict[str, Callable[[Archive], object]] = {
    "usage, 30 days by model": partial(usage.usage, since="30d"),
    "usage, 30 days by outcome": partial(usage.usage, since="30d", split="outcome"),
    "usage, 7 days by hour": partial(usage.usage, since="7d", by="hour"),
    "usage, all by model": usage.usage,
    "usage, all by project": partial(usage.usage, split="project"),
    "usage, all by outcome": partial(usage.usage, split="outcome"),
    "overview, all": outcomes.overview,
    "digest": standup.digest,
    "digest, as a command": run_digest,
    "open": open_items.open_items,
    "compare, a mark": partial(compare.compare, a="change"),
    "compare, two models": partial(compare.compare, a="model:model-0", b="model:model-2"),
    "compare, choices": compare.choices,
}


def measure(archive: Archive) -> None:
    for name, report in REPORTS.items():
        times = []
        for _ in range(RUNS):
            began = time.perf_counter()
            report(archive)
            times.append(1000 * (time.perf_counter() - began))
        print(
            f"{name:28} median {statistics.median(times):4.0f} ms, fastest {min(times):4.0f}, slowest {max(times):4.0f}"
        )


def main(then: Callable[[Archive], None] = measure) -> None:
    with tempfile.TemporaryDirectory(prefix="backbrief-") as folder:
        scratch = {"HOME": folder, "BACKBRIEF_HOME": folder, "BACKBRIEF_SERVERS": str(servers_folder())}
        os.environ.clear()
        os.environ.update(scratch, PATH=os.defpath)
        Path(folder, "backbrief.json").write_text('{"sources": [], "summaries": {"chain": []}}')
        with running_servers(Path(folder), Binaries(print)):
            migrate((archive := open_archive()).engine)
            fill(archive, Path(folder, "transcripts"))
            then(archive)
            archive.engine.dispose()


if __name__ == "__main__":
    main()
