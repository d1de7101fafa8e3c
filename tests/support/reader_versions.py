"""Records what each reader makes of its seed transcripts, under the reader's version.

python -m tests.support.reader_versions HARNESS
"""

import hashlib
import json
import os
import sys
import time
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from backbrief.harnesses.registry import all_harnesses
from backbrief.schemas.errors import UnreadableSourceError
from backbrief.schemas.event import Cursor
from tests.fuzz import specimens

RECORDS = Path(__file__).parents[1] / "harnesses" / "versions"


def current(name, folder):
    """The reader's version and, under a digest of each seed, a digest of what the reader yields for it."""
    harness = all_harnesses()[name]
    outputs = {}
    for seed in specimens.invented(name):
        try:
            with _in_utc():
                output = _set_fields(list(harness.read(specimens.write(json.loads(seed), folder), Cursor())))
        except UnreadableSourceError:
            output = None
        outputs[_digest(seed)] = _digest(json.dumps(output, default=str, sort_keys=True))
    return {"version": harness.version, "outputs": outputs}


def recorded(name):
    path = RECORDS / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {"version": 0, "outputs": {}}


def unversioned_change(name, before, now):
    """What to tell a developer whose reader reads a known seed differently under the same version, if it does."""
    outputs = enumerate(now["outputs"].items(), 1)
    lines = [line for line, (seed, output) in outputs if before["outputs"].get(seed, output) != output]
    if not lines or now["version"] > before["version"]:
        return None
    return (
        f"The {name} reader gives another result for lines {lines} of tests/fuzz/seeds/{name}.jsonl. If that is "
        f"meant, raise `version` in its HARNESS, so that stored sessions are read again. Then {how_to_record(name)}"
    )


def how_to_record(name):
    return f"run `python -m tests.support.reader_versions {name}` and commit the record."


@contextmanager
def _in_utc():
    """A time that names no zone is read as local, and a record must hold on every machine."""
    try:
        with patch.dict(os.environ, TZ="UTC"):
            time.tzset()
            yield
    finally:
        time.tzset()


def _set_fields(value):
    """Leaves out fields that have their default, so that a new field changes only the readers that set it."""
    if is_dataclass(value):
        held = ((field, getattr(value, field.name)) for field in fields(value))
        return {field.name: _set_fields(item) for field, item in held if item != field.default}
    return [_set_fields(item) for item in value] if isinstance(value, list | tuple) else value


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _record(name):
    with TemporaryDirectory() as folder:
        now = current(name, Path(folder) / "seed")
    if complaint := unversioned_change(name, recorded(name), now):
        sys.exit(complaint)
    (RECORDS / f"{name}.json").write_text(json.dumps(now, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    for harness_name in sys.argv[1:]:
        _record(harness_name)
