"""A few seeded cases of each property or, under `make fuzz`, as many as the time allows."""

import itertools
import os
import random
import time
import traceback

import pytest

from tests.fuzz import readers, texts

# Read on import: a test's own environment is bare.
SEED = os.environ.get("FUZZ_SEED") or "0"
SECONDS = float(os.environ.get("FUZZ_SECONDS") or 0)

# The cases that an ordinary test run tries. Growth is judged by time, so it is left to `make fuzz`.
CASES = {
    readers.read_or_refuse: 200,
    readers.store: 30,
    readers.junk_line: 50,
    readers.spoiled_line: 50,
    readers.pieces: 80,
    readers.reader_growth: 0,
    texts.redact_twice: 0,  # tests/core/test_redact.py has a quick one
    texts.planted_secret: 300,
    texts.redactor_growth: 0,
    texts.claims: 150,
    texts.claim_growth: 0,
    texts.shell_growth: 0,
}


def case_numbers(check):
    if not SECONDS:
        return range(CASES[check])
    end = time.monotonic() + SECONDS
    return itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())


@pytest.mark.parametrize("check", [check for check in CASES if SECONDS or CASES[check]], ids=lambda f: f.__name__)
def test_the_property_holds(check, tmp_path, request):
    if check is readers.store:
        request.getfixturevalue("archive")
    findings, count = {}, 0
    for number in case_numbers(check):
        count, folder = count + 1, tmp_path / "case"
        try:
            check(random.Random(f"{SEED} {check.__name__} {number}"), folder)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            # One of each: by where it was raised and, for a broken property, by which.
            place = [(frame.filename, frame.lineno) for frame in frames if "site-packages" not in frame.filename][-1]
            cause = (type(error), place, str(error).partition(":")[0] if isinstance(error, AssertionError) else "")
            if cause not in findings:
                kept = f", kept in {folder.rename(tmp_path / str(number))}" if folder.exists() else ""
                trace = "".join(traceback.format_list(frames[1:][-4:]))
                findings[cause] = f"Case {number} of seed {SEED}{kept}\n{trace}{error!r:.700}"
    print(f"\n{check.__name__}: {count:,} cases, {len(findings)} findings")
    if findings:
        pytest.fail("\n\n".join(findings.values()), pytrace=False)
