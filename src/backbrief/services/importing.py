"""`import`: reads files in this process, or a few like it, and sees their cards built."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy import select

from backbrief.schemas.job import JobKind
from backbrief.services import broker, cards
from backbrief.services.archive import Archive, open_archive
from backbrief.services.ingest import FileReport, Ingester
from backbrief.services.work import run_jobs
from backbrief.settings import Settings
from backbrief.store import jobs

Item = TypeVar("Item")

_GROUP = 25
_MAX_PROCESSES = 8
# Below this, starting more processes costs more than they save.
_BYTES_PER_PROCESS = 20_000_000


@contextmanager
def import_pool(paths: Sequence[Path]) -> Iterator[Executor]:
    size = sum(path.stat().st_size for path in paths if path.exists())
    groups = len(_groups(paths))
    processes = min(os.cpu_count() or 1, _MAX_PROCESSES, size // _BYTES_PER_PROCESS, groups)
    spawn = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(processes, spawn) if processes > 1 else ThreadPoolExecutor(1)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def read_files(archive: Archive, pool: Executor, paths: Sequence[Path]) -> Iterator[FileReport]:
    for future in as_completed([pool.submit(_read_group, archive.settings, group) for group in _groups(paths)]):
        yield from future.result()


def see_cards_built(archive: Archive, pool: Executor, show_left: Callable[[int], None]) -> set[str]:
    """Works beside the metrics queue, so it ends with or without a fleet. Returns the sessions left with no card."""
    job = jobs.job
    began = select(job.subject, jobs.is_ready, jobs.is_leased).where(job.kind == JobKind.CARD, jobs.is_owed)
    while True:
        with archive.engine.connect() as connection:
            owed = connection.execute(began.order_by(job.owed_since.desc())).all()
        ready = [subject for subject, is_ready, _ in owed if is_ready]
        show_left(len(owed))
        if not ready and not any(leased for *_, leased in owed):
            return {subject for subject, *_ in owed}
        if not ready:
            time.sleep(0.05)
        left = len(owed)
        for future in as_completed([pool.submit(_build_group, archive.settings, group) for group in _groups(ready)]):
            left -= future.result()
            show_left(left)


def _read_group(settings: Settings, paths: Sequence[Path]) -> list[FileReport]:
    archive = open_archive(settings)
    ingester = Ingester(archive)
    reports = [ingester.ingest(path) for path in paths]
    broker.publish(archive)
    return reports


def _build_group(settings: Settings, session_ids: Sequence[str]) -> int:
    run_jobs(open_archive(settings), JobKind.CARD, session_ids, cards.build_job)
    return len(session_ids)


def _groups(items: Sequence[Item]) -> list[Sequence[Item]]:
    return [items[start : start + _GROUP] for start in range(0, len(items), _GROUP)]
