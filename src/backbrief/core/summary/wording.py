"""Reads what an item of a summary says about checks, deliveries and files."""

import re
from collections.abc import Iterator
from functools import lru_cache

from backbrief.core.claims.finder import find_statements
from backbrief.core.claims.statement import Statement
from backbrief.schemas.card import ClaimKind

_QUOTE_MARKS = re.compile(r"""["“”`]|(?<!\w)['‘]|['’](?!\w)""")
HEARSAY = re.compile(r"^.{0,60}?\b(?:said|says|reported|reports|claimed|claims|stated|states)\b(?: that)?[ :]+", re.I)
HISTORY = re.compile(r" ?\b(?:earlier|at first|initially)\b", re.IGNORECASE)
# The finder reads an agent's own voice. A summary has the third person, and labels.
_REWORDINGS = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in (
        (r"^the (?:agent|assistant)\b", "I"),
        (r"^(?:next|done|result|status): ", ""),
        (r"\bfixed (?:all )?the (?:failing|broken) tests\b", "the tests passed"),
        (r"\b(?:rolled (?:\w+ ){0,2}out|released|shipped|published) (?:\w+ ){0,2}?(?=to production)", "deployed "),
        (r"\bCI (?=is green|passe[sd])", "the suite "),
    )
]
_ALL_CLEAR = re.compile(
    r"\b(?:no|0|zero|without) (?:\w+ ){0,3}(?:errors?|failures?|failing|issues?|problems?|warnings?)\b"
    r"|\b(?:were|was) failing\b",
    re.IGNORECASE,
)
_RESERVATION = re.compile(
    r"\b(?:not?|never|fail\w*|errors?|refus\w+|reject\w+|block\w+|tried|attempt\w*|if|once|until|before|should|must"
    r"|to be|will|needs?|asked|wants?)\b|n't\b|\?",
    re.IGNORECASE,
)
_WELL = rf"(?=.*(?:\b(?:pass(?:es|ed|ing)?|green|clean(?:ly)?|succe\w+|fixed|confirms?)\b|{_ALL_CLEAR.pattern}))"
_LOOSE = {
    kind: re.compile(words, re.IGNORECASE)
    for kind, words in {
        ClaimKind.TESTS: rf"^{_WELL}.*\b(?:tests|suite|test run)\b",
        ClaimKind.LINT: rf"^{_WELL}.*\blint",
        ClaimKind.TYPES: rf"^{_WELL}.*\btype[ -]?check",
        ClaimKind.BUILD: rf"^{_WELL}.*\bthe build\b",
        ClaimKind.COMMIT: r"\b(?:committed|checked in|(?:a|new|one|as) commit)\b",
        ClaimKind.PUSH: r"\b(?:pushed|the remote|with origin)\b",
        ClaimKind.DEPLOY: r"\b(?:deployed|released|(?:is|are|went) live|(?:to|in) production)\b",
    }.items()
}
_DEEDS = {"committed": ClaimKind.COMMIT, "pushed": ClaimKind.PUSH, "deployed": ClaimKind.DEPLOY}
_DEED = re.compile(rf"\b(?:was|were|and) ({'|'.join(_DEEDS)})(?: it)?(?= to | and |\.?$)", re.IGNORECASE)


@lru_cache(maxsize=64)
def statements_in(text: str) -> tuple[Statement, ...]:
    """Finds what an item of a summary says, also inside quotation marks and in what it reports someone as saying."""
    plain = _QUOTE_MARKS.sub("", HISTORY.sub("", HEARSAY.sub("", text)))
    for pattern, replacement in _REWORDINGS:
        plain = pattern.sub(replacement, plain)
    found = find_statements(plain)
    return (*found, *(each for each in _loose_statements(plain) if all(each.kind is not other.kind for other in found)))


def _loose_statements(text: str) -> Iterator[Statement]:
    """Yields the successes that a sentence may be telling of in other words. Only a deed needs a run to show it.

    The audit lets these go, since it must not accuse. A summary that is doubted is only asked for again.
    """
    if not _RESERVATION.search(_ALL_CLEAR.sub("", text)):
        for kind in (kind for kind, words in _LOOSE.items() if words.search(text)):
            is_deed = any(_DEEDS[found[1].lower()] is kind for found in _DEED.finditer(text))
            yield Statement(kind, text, is_loose=True, is_deed=is_deed)
