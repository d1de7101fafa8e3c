"""Packs a session's searchable events into passages. One index row for each event would cost several times more."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from backbrief.core.words import split_words
from backbrief.schemas.event import Kind

# Postgres keeps 255 positions of each word, and a phrase needs them. This is far below a tsvector's 1 MB, too.
PASSAGE_WORDS = 2_000
_OVERLAP_WORDS = 50
_LONGEST_WORD = 200
# No query gives this word, so no phrase runs from one event into the next.
_BOUNDARY = "0.0.0"
RANKED_TOGETHER = 500
"""Sessions that are ranked at a time: the index tells which match, but to rank one its passages must be read."""


@dataclass
class Passage:
    first_seq: int
    last_seq: int
    size: int = 0
    tiers: tuple[list[str], list[str], list[str]] = field(default_factory=lambda: ([], [], []))
    """Requests, replies, and what tools were given: each weighs less than the one before."""

    @property
    def texts(self) -> list[str]:
        return [" ".join(words) for words in self.tiers]


def pack(events: Iterable[tuple[int, str, str]]) -> Iterator[Passage]:
    """Packs events, each a seq, a kind and its searchable text, by rising seq."""
    passage = None
    for seq, kind, text in events:
        tier = 1 if kind == Kind.REPLY else 2 if kind in (Kind.TOOL_CALL, Kind.TOOL_RESULT) else 0
        for words in _windows(split_words(text)):
            if passage and passage.size + len(words) > PASSAGE_WORDS:
                yield passage
                passage = None
            passage = passage or Passage(seq, seq)
            passage.tiers[tier].extend((*words, _BOUNDARY))
            passage.last_seq, passage.size = seq, passage.size + len(words) + 1
    if passage:
        yield passage


def _windows(words: list[str]) -> Iterator[list[str]]:
    if max(map(len, words), default=0) > _LONGEST_WORD:
        words = [word if len(word) <= _LONGEST_WORD else _BOUNDARY for word in words]
    for start in range(0, max(len(words) - _OVERLAP_WORDS, 1), PASSAGE_WORDS - _OVERLAP_WORDS):
        yield words[start : start + PASSAGE_WORDS]
