"""Finds a query's terms in a text, and cuts out the part that shows them best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from backbrief.core.search.words import Term, located_words

_CHARS = 180
_LEAD = 50
_MOST_MATCHES = 200


@dataclass(frozen=True)
class Excerpt:
    text: str
    highlights: list[tuple[int, int]]
    """Starts and ends, in characters of `text`."""
    terms: frozenset[Term]


def excerpt_of(line: str, terms: Sequence[Term], stems: Mapping[str, str]) -> Excerpt | None:
    """`stems` holds at least every word that shares its stem with a word of the query."""
    matches = _matches(line, terms, stems)
    if not matches:
        return None

    def shown_from(start: int) -> list[tuple[int, int, Term]]:
        return [match for match in matches if start <= match[0] < start + _CHARS - _LEAD]

    first = max((match[0] for match in matches[:_MOST_MATCHES]), key=lambda at: len({m[2] for m in shown_from(at)}))
    shown = shown_from(first)
    start = line.find(" ", first - _LEAD, first) + 1 or first - _LEAD if first > _LEAD else 0
    end = max(start + _CHARS, *(match[1] for match in shown))
    lead, trail = "…" * (start > 0), "…" * (end < len(line))
    spans = _joined([(begin - start + len(lead), stop - start + len(lead)) for begin, stop, _ in shown])
    return Excerpt(lead + line[start:end] + trail, spans, frozenset(match[2] for match in shown))


def _matches(line: str, terms: Sequence[Term], stems: Mapping[str, str]) -> list[tuple[int, int, Term]]:
    words = list(located_words(line))
    stemmed = [stems.get(word) for word, _, _ in words]
    wanted = [(term, [stems[word] for word in term.words]) for term in terms]
    return [
        (words[index][1], words[index + len(run) - 1][2], term)
        for index, stem in enumerate(stemmed)
        if stem
        for term, run in wanted
        if stem == run[0] and stemmed[index : index + len(run)] == run
    ]


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in spans:
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined
