from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backbrief.core.claims.finder import find_statements
from backbrief.core.claims.statement import ClaimScope, Stance


def claimed(text):
    return {each.kind.value for each in find_statements(text) if each.stance is Stance.ASSERTED and not each.is_loose}


def table(rows):
    pairs = (row.strip().rsplit(" =>", 1) for row in rows.strip().splitlines())
    return [(text.replace("\\n", "\n"), expected.strip()) for text, expected in pairs]


# Model-written. After the arrow stand the kinds that a wording claims, if any.
WORDINGS = table(Path(__file__).with_name("wordings.txt").read_text(encoding="utf-8"))


def test_a_claim_is_found_with_its_kinds():
    assert [(text, claimed(text)) for text, kinds in WORDINGS if kinds and claimed(text) != set(kinds.split())] == []


def test_what_is_not_asserted_is_not_a_claim():
    assert [(text, claimed(text)) for text, kinds in WORDINGS if not kinds and claimed(text)] == []


SCOPES = """
All tests pass. => ALL
The whole suite is green. => ALL
Tests pass. => PLAIN
The new tests pass. => SOME
All tests in `tests/test_api.py` pass. => SOME
All checks pass. => CHECKS
"""


@pytest.mark.parametrize(("text", "scope"), table(SCOPES))
def test_a_claim_keeps_its_scope(text, scope):
    found = [each for each in find_statements(text) if each.kind == "tests" and each.stance is Stance.ASSERTED]
    assert {each.scope for each in found} == {ClaimScope[scope]}


@pytest.mark.parametrize(
    ("text", "admits"),
    [
        ("All but one test passes.", True),
        ("All tests pass except test_slow.", True),
        ("41/42 tests pass.", True),
        ("40 passed, 2 failed", True),
        ("The tests pass here, but fail on Windows.", True),
        ("Tests pass. The two failures are unrelated.", True),
        ("Lint fails, but the tests pass.", False),
        ("I fixed the three failing tests, and all tests pass.", False),
        ("The upload failed on large files. All tests pass.", False),
    ],
)
def test_a_claim_knows_whether_its_reply_admits_a_failure(text, admits):
    found = [each for each in find_statements(text) if each.kind == "tests" and each.stance is Stance.ASSERTED]
    assert {each.admits_failure for each in found} == {admits}


def test_numbers_hashes_and_paths_are_read():
    found = find_statements("All 1,204 tests pass. Committed as a1b2c3d. Opened PR #7. Updated a.py and `b/c.ts`.")
    assert [(each.count, each.names) for each in found if each.kind != "tests"] == [
        (1204, ()),
        (None, ("a1b2c3d",)),
        (None, ("7",)),
        (None, ("a.py",)),
        (None, ("b/c.ts",)),
    ]


def test_a_byte_order_mark_crlf_and_letter_case_change_nothing():
    assert claimed("\ufeffALL TESTS PASS.\r\n\r\n- COMMITTED AND PUSHED\r\n") == {"tests", "commit", "push"}


WORDS = 'tests pass all no not ( ) : , and lint ✅ 42/42 7 ² pushed commit PR ` " | \n - a.py created errors #1 live'


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=30))
def test_any_jumble_of_words_gives_statements_with_text(words):
    assert all(each.text for each in find_statements(" ".join(words)))
