"""Values near a word that speaks of a secret, in whatever syntax: "the token is X", `login(user, "X")`.

The further a value stands from the word, and the vaguer the word, the less like anything else the value must look.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from backbrief.core.redaction.literals import is_generated, is_hex, looks_chosen
from backbrief.core.redaction.names import SecretName, label_meaning, labels_an_id
from backbrief.core.redaction.rule import NEWLINE, QUOTE, REST_OF_LINE, SPACE, Rule, Span, compiled

_LABEL = (
    r"(?i:pass|pw|psk|secret|token|key|auth|cred|log ?[io]n|sign|salt|pepper|hmac|crypt|unlock|otp|cookie|licen"
    r"|identified|bearer|admin|jwt|fernet|cipher)"
)
# Digits or capitals where a name has none.
_MIXED = (
    r"(?:[A-Za-z]\d+[A-Za-z!@#$%^&*]|\d[a-z]+[A-Z]|\w[!#%^*]\w+[!#*]|[a-z][!@#$*]?\d\d"
    r"|[a-z][A-Z]+[a-z]?[A-Z][a-z]{0,2}[A-Z])"
)
# Words that stand for the label before them, as in `name: DB_PASSWORD` above `value: X`.
_CARRIERS = r"(?i:value|default|string|data|plaintext|content|text|result|send)"
_LINE_NUMBER = rf" *(?:\d+(?:\xe2\x86\x92|[:|-]|{SPACE}))?"
_ALONE_BELOW = rf"{NEWLINE}+{_LINE_NUMBER}(?:{SPACE}|- )*{QUOTE}?[\w+/.~-]*"
_CARRIED_BELOW = rf"(?:{NEWLINE}{REST_OF_LINE}){{1,4}}{_CARRIERS}{QUOTE}? *[=:> ] *{QUOTE}?[^\s\\]*"
_REGION = rf"{_LABEL}{REST_OF_LINE}(?:{_ALONE_BELOW}|{_CARRIED_BELOW})?{_MIXED}{REST_OF_LINE}"

WORDS = re.compile(
    rb"""(?x)
    (?P<word> (?<=["'`]) [^\s"'`\\:=\[\x80-\xff]{10,200} (?=\\*["'`])
            | [\w!@\#$%^*+/.~?-]* [\w!@\#$%^*+/~-] (?:=+(?![^\s"'`\\,;&<)]))? )
    | (?P<newline> \n | \\+n ) | (?P<placeholder> \[REDACTED:\w+\] )
    | </\w+> | \\+[rt]? | \x1b\[[0-9;]*[mK] | [.?]+
    """
)
"""Splits text into words that could be a name or a value. Escapes and closing tags match with no group."""

_CARRIER = re.compile(rb"[A-Za-z]*%s" % _CARRIERS.encode())
_LINKING = re.compile(rb"(?i)is|was|to|now|as|be|set|of|new|b|base64|hex|[*#/@-]+|\d{1,6}")
# Spares flags and most words the closer look.
_MAY_BE_VALUE = re.compile(rb"(?=[^-].{7}).*?(?:\d|[a-z][A-Z])")
_LONGEST_NAME = 60
_LINES_REACHED = 4
_WORDS_REACHED = 6
_WORDS_REACHED_BY_CHOSEN = 2


@dataclass
class _Label:
    """A word that speaks of a secret, and what has been read since."""

    meaning: SecretName
    words: int = 0
    lines: int = 0
    words_on_line: int = 0
    is_carried: bool = False
    """The last word was a carrier."""
    is_open: bool = False
    """Its line ended in a colon or a bracket, so its value is still to come."""

    def covers(self, word: bytes) -> bool:
        is_next = self.is_carried or not self.words
        if self.lines and (self.words_on_line or self.lines > _LINES_REACHED or not is_next):
            return False
        if is_generated(word):
            return is_next or self.words <= _WORDS_REACHED
        if self.lines and not (self.is_carried or self.is_open):
            return False
        if is_hex(word):
            return is_next and (self.meaning.is_sure or self.meaning.kind == "password")
        # Straight after a word such as `login` stands a user's name.
        is_near = self.meaning.is_sure if is_next else self.words <= _WORDS_REACHED_BY_CHOSEN
        return is_near and looks_chosen(word)

    def pass_over(self, word: bytes) -> None:
        if not self.words_on_line and _CARRIER.fullmatch(word):
            self.is_carried = True
        elif not _LINKING.fullmatch(word):
            self.words, self.words_on_line, self.is_carried = self.words + 1, self.words_on_line + 1, False

    def end_line(self, last_character: bytes) -> None:
        self.is_open = self.is_open if self.lines else last_character in (b":", b"[", b"=", b"(")
        self.lines, self.words_on_line, self.is_carried = self.lines + 1, 0, False


def _find(data: bytes) -> Iterator[Span]:
    read = 0
    for region in compiled(_REGION).finditer(data):
        start, end = region.span()
        yield from _labelled_values(data, max(read, start - _LONGEST_NAME), end)
        read = end


def _labelled_values(data: bytes, start: int, end: int) -> Iterator[Span]:
    label, previous = None, ""
    for token in WORDS.finditer(data, start, end):
        if word := token["word"]:
            name = word[-_LONGEST_NAME:].decode()
            if label and _MAY_BE_VALUE.match(word) and label.covers(word) and not labels_an_id(previous):
                yield Span(*token.span(), label.meaning.kind)
            elif meaning := label_meaning(name):
                label = _Label(meaning)
            elif label:
                label.pass_over(word)
            previous = name
        elif token["placeholder"]:
            label = None
        elif token["newline"] and label:
            label.end_line(data[max(start, token.start() - 4) : token.start()].rstrip()[-1:])
            previous = ""


RULE = Rule(_LABEL.encode(), _find)
