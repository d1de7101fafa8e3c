"""Brings one source file up to date, for an import here and for a push from another machine alike."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from backbrief.core.own_runs import is_own_run
from backbrief.core.redaction import Redact
from backbrief.harnesses.base import Harness
from backbrief.harnesses.discovery import Stamper
from backbrief.harnesses.files import Sample
from backbrief.harnesses.incremental import read_batches, starting_point
from backbrief.harnesses.registry import all_harnesses, recognise
from backbrief.harnesses.repository import find_repository, rule_names
from backbrief.harnesses.sqlite import LockedDatabaseError
from backbrief.schemas.batch import Batch
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import Cursor
from backbrief.settings import Config

log = logging.getLogger(__name__)

EMPTY_FILE = "empty file"
NO_TRANSCRIPT = "file that is no transcript"
EXCLUDED = "session of an excluded project"
OWN_RUN = "run of Backbrief's own summarizer"

# What a reader may raise on a file that its author never saw. Named, so that a task's time limit passes through.
_READER_FAULTS = (ArithmeticError, AttributeError, LookupError, OSError, RuntimeError, TypeError, ValueError)


@dataclass
class SourceState:
    """What is remembered of a file from one reading to the next."""

    harness: str | None = None
    stamp: str | None = None
    cursor: Cursor | None = None
    passed_over: dict[str, int] = field(default_factory=dict)
    error: str | None = None


class SourceReader:
    """Reads source files into batches. It remembers repositories, so keep it for one pass and no longer."""

    def __init__(self, config: Config, redact: Redact) -> None:
        self._config, self._redact = config, redact
        self._stamper = Stamper(config)
        self._find_repository = cache(find_repository)

    def is_current(self, path: Path, last: SourceState | None) -> bool:
        return last is not None and last.stamp == self._stamper.stamp(path, last.harness)

    def read(self, path: Path, last: SourceState | None, deliver: Callable[[Batch], bool]) -> SourceState:
        """Gives `deliver` what is new in a file, and returns the file's state, with any error in reading it.

        `deliver` returns False for a session that is excluded. Its own errors pass through.
        """
        state = SourceState()
        excluded = set()
        is_own: dict[object, bool] = {}
        counts: dict[object, dict[str, int]] = {}
        for batch in self._batches(path, last, state):
            if is_own.setdefault(batch.session_id, is_own_run(batch)):
                state.passed_over[OWN_RUN] = sum(is_own.values())
            elif self._is_excluded(batch) or not deliver(batch):
                excluded.add(batch.session_id)
            else:
                counts[batch.session_id] = batch.passed_over
        passed_over = sum(map(Counter, counts.values()), Counter(state.passed_over))
        if excluded:
            # Should the rule be lifted, the file is read from its start.
            state.cursor, passed_over[EXCLUDED] = None, len(excluded)
        elif any(is_own.values()):
            state.cursor = None  # read whole next time: only its opening shows that the run is ours
        elif state.cursor and not counts:
            passed_over.update(state.cursor.passed_over)
        state.passed_over = dict(passed_over)
        return state

    def _batches(self, path: Path, last: SourceState | None, state: SourceState) -> Iterator[Batch]:
        # Stamped before it is read: what is written meanwhile then shows as a change.
        state.stamp = self._stamper.stamp(path, None)
        try:
            harness = recognise(path) or (all_harnesses().get(last.harness) if last and last.harness else None)
            if harness is None:
                state.passed_over = {
                    NO_TRANSCRIPT if Sample(path).head.strip(b"\xef\xbb\xbf \t\r\n") else EMPTY_FILE: 1
                }
                return
            state.harness, state.stamp = harness.name, self._stamper.stamp(path, harness.name)
            cursor = starting_point(path, harness, last.cursor if last and last.harness == harness.name else None)
            yield from self._located(path, harness, cursor)
            state.cursor = cursor
        except LockedDatabaseError as error:
            state.error, state.stamp = str(error), None  # so the next scan tries it again
        except UnreadableSourceError as error:
            state.error = str(error)
        except _READER_FAULTS as error:
            log.info("The reader failed on %s", path, exc_info=True)
            state.error = f"made its reader fail ({type(error).__name__}), which is a bug worth reporting"

    def _located(self, path: Path, harness: Harness, cursor: Cursor) -> Iterator[Batch]:
        for batch in read_batches(path, harness, cursor, self._redact):
            batch.repository = self._find_repository(batch.info.cwd, batch.info.remote)
            yield batch

    def _is_excluded(self, batch: Batch) -> bool:
        return self._config.rule_for(batch.info.cwd, *rule_names(batch.repository)).exclude
