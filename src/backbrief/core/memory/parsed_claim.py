"""Reads a claim into the parts that two claims are compared by."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from backbrief.core.memory import lexicon
from backbrief.core.memory.lexicon import base_form
from backbrief.core.words import split_words

_MAX_WORDS = 400
_PHRASES = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in (
        (r"\b(?:can['’]t|cannot|won['’]t)", "can not"),
        (r"n['’]t\b", " not"),
        (r"\b(?:instead of|rather than|as opposed to|in place of)\b", ", not"),
        (r"\bno longer\b|ない|ません", " never "),
        (r"\b((?:cho[os]+en?|prefer\w{0,3}|pick\w{0,2}|favou?r\w{0,2}) (?:\S{1,40} ){0,2})over\b", r"\1, not"),
        (r"(?<=\w)=(?=\w)", " "),
        (r"\b(?:has|have) to\b", "must"),
        (r"(?<!\bis )(?<!\bare )(?<!\bbe )\bused to\b", "formerly"),
        (r"\btime[ -]zone", "timezone"),
        (r"\btim(?:es?|ed|ing)[ -]out\b", "timeout"),
        (r"\block[ -]file", "lockfile"),
        (r"\bat least\b", "minimum"),
        (r"(?<=\d),(?=\d{3}\b)", ""),
        (r"(?<=\d)s\b", " seconds"),
        (r"(?<=\d)-?(ms|sec|min|second|minute|hour|day|[kmg]b)(?=s?\b)", r" \1"),
    )
]
_PIECE = re.compile(r"[<>!=]=|[<>]|[,;:(—]|[.!?](?=\s|$)|[^\s,;:()\[\]{}<>!?\"“”`*—]+")
_VALUE = re.compile(r"\d|^--?[a-z]|^[./~$]\w|\w[./_=]\w|^[<>!=]=?$|\w[+#]$|\w/$", re.ASCII | re.IGNORECASE)
_BREAKS = frozenset(",;:(—.!?")


@dataclass(frozen=True, slots=True)
class Word:
    written: str
    concept: str = ""
    """Empty for a word with no meaning of its own."""
    negates: bool = False
    is_value: bool = False
    """A number, a path, a flag or an identifier: it has no synonyms."""
    is_name: bool = False


@dataclass(frozen=True)
class ParsedClaim:
    words: tuple[Word, ...]

    @cached_property
    def concepts(self) -> frozenset[str]:
        return frozenset(word.concept for word in self.words if word.concept)

    @cached_property
    def written(self) -> frozenset[str]:
        return frozenset(word.written for word in self.words)

    @cached_property
    def key_concepts(self) -> frozenset[str]:
        return self.concepts - lexicon.LIGHT - lexicon.RELATIONS or self.concepts

    @cached_property
    def values(self) -> frozenset[str]:
        return frozenset(word.concept for word in self.words if word.is_value)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(word.concept for word in self.words if word.is_name) & self.key_concepts

    @cached_property
    def clauses(self) -> list[list[Word]]:
        clauses: list[list[Word]] = [[]]
        for word in self.words:
            if _ends(clauses[-1], word):
                clauses.append([])
            clauses[-1].append(word)
        return clauses

    @cached_property
    def denials(self) -> dict[str, set[bool]]:
        """For each concept, whether the clauses that it stands in deny. Two negations cancel: "fails without"."""
        found = defaultdict(set)
        for clause in self.clauses:
            denies = sum(word.negates for word in clause) % 2 == 1
            for word in clause:
                found[word.concept].add(denies)
        return dict(found)


@lru_cache(maxsize=2_048)
def parse_claim(text: str) -> ParsedClaim:
    text = unicodedata.normalize("NFKC", text)
    for pattern, plain in _PHRASES:
        text = pattern.sub(plain, text)
    return ParsedClaim(tuple(_words(_PIECE.findall(text)[:_MAX_WORDS])))


def _words(pieces: list[str]) -> Iterator[Word]:
    opens_sentence = True
    for piece in pieces:
        bare = piece.rstrip(".").strip("'‘’")
        if piece in _BREAKS:
            yield Word(piece)
        elif _VALUE.search(bare) and bare.isascii() and bare.lower() not in ("e.g", "i.e"):
            value = re.sub(r"^\./|^v(?=\d)|'s$|/$", "", bare.lower())
            yield Word(value, value, is_value=True)
        else:
            is_name = not bare.islower() and (not opens_sentence or not bare.istitle())
            yield from (_word(each, is_name) for each in split_words(bare))
        opens_sentence = piece[-1] in ".!?:"
        if opens_sentence and bare and piece not in _BREAKS:
            yield Word(".")


def _word(written: str, is_name: bool) -> Word:
    if number := lexicon.NUMBERS.get(written, written if written.isdigit() else None):
        return Word(number, number, is_value=True)
    root = base_form(written)
    if written in lexicon.NEGATIONS or root in lexicon.NEGATING:
        return Word(written, negates=True)
    if written in lexicon.FUNCTION_WORDS or written in lexicon.CLAUSE_OPENERS:
        return Word(written)
    if root in lexicon.NEGATED:
        return Word(written, lexicon.NEGATED[root], negates=True)
    concept = lexicon.CONCEPTS.get(root, root)
    relation = next((each for each in ("before", "after") if concept == base_form(each)), None)
    return Word(relation or written, relation or concept, is_name=is_name)


def _ends(clause: list[Word], word: Word) -> bool:
    """Whether `word` begins another clause."""
    if not clause:
        return False
    if word.written == ",":
        return clause[0].written not in lexicon.FRONTED or any(each.written == "," for each in clause)
    if word.written == "not":  # as in "pnpm not npm", and unlike "does not"
        return bool(clause[-1].concept) and clause[-1].written not in lexicon.AUXILIARIES
    if word.written in lexicon.FRONTED and clause[-1].concept and [each.written for each in clause[:2]] == [",", "not"]:
        return True  # "pnpm, not npm, for installs"
    if clause[0].written == "without" and word.written in lexicon.BE:  # "dates without a zone are"
        return True
    if word.written in ("and", "without"):  # a denial before these reaches past them: "fails without"
        return not any(each.negates for each in clause) and clause[0].written not in lexicon.FRONTED
    return word.written in _BREAKS or word.written in lexicon.CLAUSE_OPENERS
