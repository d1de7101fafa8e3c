"""Values given to a secret's name: in shell, .env, YAML, JSON, TOML, XML, code, query strings and flags."""

import re
from collections.abc import Iterator
from functools import lru_cache

from backbrief.core.redaction.rule import Rule, Span, compiled
from backbrief.core.redaction.values import (
    ENDINGS,
    TRAILERS,
    Certainty,
    SecretName,
    is_literal,
    is_path,
    looks_random,
    secret_name,
)

_ENDING = rf"(?i:(?:{ENDINGS})(?:[_-]?(?:{TRAILERS}|b64|\d{{1,2}}))?)"
_QUOTE = r"""\\*["']"""
_TYPE = r": ?&?(?:str|[sS]tring|SecretStr|Final)(?: \| None)? | string "
_SEPARATORS = (
    rf"(?:{_QUOTE}\]?)?(?:{_TYPE})?[ \t]*(?:=>|[:?]?=|:)[ \t]*",
    rf"{_QUOTE}?,?(?:\s|\\[nr])+(?:{_QUOTE})?value(?:{_QUOTE})?[:=] ?",  # a name and value pair, as in Kubernetes
    rf"{_QUOTE}, ?",
    ">",
)
_ASSIGNMENT = rf"{_ENDING}({'|'.join(_SEPARATORS)})"
_SPACED = rf"(?:\s--[\w-]*|ENV \w*|configure set [\w.]*|config set [\w./:-]*){_ENDING}( +)"

_NAME_BACKWARDS = re.compile(rb"(?:(?![nrt]\\|m[0-9;]{1,12}\[\x1b)[\w-])*")
_OPENING = re.compile(rb"""[bru]?(\\{0,7})("{3}|["'`])|[|>][+-]?(?:\r?\n|\\n) +""")
_BARE = re.compile(rb"""(?:[^\s"'`\\\x1b]|\\(?![\\nrt"'\s]))+""")
_BARE_END = re.compile(rb"&[\w.-]{1,40}=|&&|[;,][\w -]{1,40}[=:]|</")
_CALL_OR_PATH = re.compile(rb"[&*!@:-]*[A-Za-z_$][A-Za-z_$]*\d{0,2}(?:[(\[<]|!\(|\??\.[A-Za-z_]|::|->)|[(\[{=>/]")
_IDENTIFIER = re.compile(rb"[&*@:]?[A-Za-z_]+[?!]?")
_TYPE_NAME = re.compile(
    rb"&?(?:str|bytes|int|bool|boolean|number|any|unknown|object|text|read|write|[A-Z][a-z]+(?:[A-Z][a-z]+)*)\??"
)
_END_OF_ENTRY = re.compile(rb"""[ \t]*(?:\Z|\#|\\*["']|(?:\r?\n|\\+[nr])(?!\s{0,80}[})]))""")
_START_OF_ENTRY = re.compile(rb"""(?:\A|[\n\t"'.]|\\n|\xe2\x86\x92|\d[:|-]|  )[ +-]*\Z""")
_SENTENCE = re.compile(rb"[A-Z][a-z]* \S+ |[\s,;:)+.\]}]|.*(?i:password|secret|token|key)\b")
_MAX_QUOTED = 8192


def _rule(pattern: str) -> Rule:
    expression = compiled(pattern)

    def find(data: bytes) -> Iterator[Span]:
        position = 0
        while match := expression.search(data, position):
            name_end, start = match.span(1)
            span, position = _assigned(data, name_end, start)
            if span:
                yield span

    return Rule(pattern.encode(), find)


def _assigned(data: bytes, name_end: int, start: int) -> tuple[Span | None, int]:
    """The secret that starts at `start`, if it is one, and where to search on from."""
    before = data[max(0, name_end - 100) : name_end]
    name_start = len(before) - _matched_length(_NAME_BACKWARDS, before[::-1])
    name, lead, separator = before[name_start:], before[:name_start], data[name_end:start]
    if not (named := _secret_name(name)) or not _is_assignment(lead, name, separator):
        return None, start
    if opening := _OPENING.match(data, start):
        start = opening.end()
        end = _closing(data, start, opening[1], opening[2] or b"\n")
        is_secret = _is_quoted_secret(named, name, data[start:end])
    else:
        end = _bare_end(data, start, start + 200)
        is_secret = _is_bare_secret(named, lead[-24:], name, separator, data[start:end], data[end : end + 100])
        if is_secret and end > start + 190:
            end = _bare_end(data, start, len(data))
    return (Span(start, end, named.kind), end) if is_secret else (None, start)


@lru_cache(maxsize=1024)
def _secret_name(name: bytes) -> SecretName | None:
    return secret_name(name.decode())


def _matched_length(pattern: re.Pattern[bytes], data: bytes) -> int:
    return match.end() if (match := pattern.match(data)) else 0


def _is_assignment(lead: bytes, name: bytes, separator: bytes) -> bool:
    if separator == b">":
        return lead.endswith(b"<")
    if separator.rstrip().endswith(b","):
        return name.startswith(b"--") or lead.rstrip(b"\\\"'").lower().endswith((b"setenv(", b"setdefault("))
    # `${TOKEN:-}` and `/etc/passwd: denied` assign nothing, nor does a choice between two quoted words.
    return not (separator.strip() == b":" and lead.endswith((b"${", b"/", b"? "))) and not lead[:-1].endswith(b"? ")


def _closing(data: bytes, start: int, escapes: bytes, quote: bytes) -> int:
    """Where a quoted value ends: at a quote escaped as deeply as the opening one or, cut off, with its line."""
    for match in _closer(quote).finditer(data, start, start + _MAX_QUOTED):
        depth = len(match[1])
        if match[2] == b"\n":
            return match.start()
        if depth < len(escapes):
            return match.start()
        if (depth - len(escapes)) % (2 * len(escapes) + 2) == 0:
            return match.start(2) - len(escapes)
    return _bare_end(data, start, len(data)) if len(data) > start + _MAX_QUOTED else len(data)


@lru_cache
def _closer(quote: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"(?<!\\)(\\*+)\r?(%s|\n)" % quote)


def _bare_end(data: bytes, start: int, limit: int) -> int:
    if not (match := _BARE.match(data, start, limit)):
        return start
    stop = _BARE_END.search(data, start, match.end())
    return start + len(data[start : stop.start() if stop else match.end()].rstrip(b",;)]}."))


def _is_quoted_secret(named: SecretName, name: bytes, value: bytes) -> bool:
    if not is_literal(value) or is_path(value) or (b" " in value and _SENTENCE.match(value[:200])):
        return False
    if named.certainty is Certainty.DOUBTFUL:
        return _looks_secret(value)
    names_a_variable = value.isupper() and b"_" in value and _secret_name(value[-100:])
    return len(value) >= 3 and not names_a_variable and not _same_words(name, value)


def _is_bare_secret(named: SecretName, lead: bytes, name: bytes, separator: bytes, value: bytes, rest: bytes) -> bool:
    if len(value) < 3 or not is_literal(value) or is_path(value):
        return False
    is_shell = separator == b"=" and (name.isupper() or name.startswith(b"-") or lead.endswith((b"?", b"&", b";")))
    if value[:1] in b"-=({[" or (not is_shell and _CALL_OR_PATH.match(value) and not looks_random(value[:24])):
        return False
    if named.certainty is Certainty.DOUBTFUL:
        return _looks_secret(value)
    if is_shell:
        return not value.startswith((b"os.", b"settings.", b"env("))
    if separator.isspace():
        return not (value.isupper() and _IDENTIFIER.fullmatch(value)) and value not in _AFTER_A_FLAG
    if not _IDENTIFIER.fullmatch(value) or looks_random(value):
        return separator[-1:] != b"," and (name.isupper() or not value.isdigit() or named.kind == "password")
    return _is_plain_word_secret(lead, name, separator, value, rest)


def _is_plain_word_secret(lead: bytes, name: bytes, separator: bytes, value: bytes, rest: bytes) -> bool:
    """`password: swordfish` alone on its line is configuration; with a comma or a type it is code."""
    if separator == b">":
        return rest.startswith(b"</")
    if _same_words(name, value) or _TYPE_NAME.fullmatch(value) or (value.isupper() and b"_" in value):
        return False
    if separator == b"=":
        return not rest.startswith((b",", b")")) and not lead.endswith((b"(", b", "))
    if b"=" in separator and (b"_" in value or not value.islower() or lead.endswith((b".", b" ", b"\t"))):
        return False
    return bool(_END_OF_ENTRY.match(rest)) and (name.isupper() or bool(_START_OF_ENTRY.search(lead)))


def _looks_secret(value: bytes) -> bool:
    return looks_random(value) or bool(len(value) >= 8 and _LETTERS_AND_DIGITS.match(value[:200]))


def _same_words(name: bytes, value: bytes) -> bool:
    return name.lower().translate(None, b"_-") == value.lower().translate(None, b"_-")


_LETTERS_AND_DIGITS = re.compile(rb"(?=\S*[A-Za-z])\S*\d{3}\S*\Z")
_AFTER_A_FLAG = frozenset(b"and are argument can flag for from instead not option parameter the was when with".split())

RULES = (_rule(_ASSIGNMENT), _rule(_SPACED))
