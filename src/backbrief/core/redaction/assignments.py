"""Finds values given to a secret's name: in shell, .env, YAML, JSON, TOML, XML, code, query strings and flags."""

import re
from collections.abc import Iterator
from functools import lru_cache

from backbrief.core.redaction.literals import Assignment, is_bare_secret, is_quoted_secret
from backbrief.core.redaction.names import NAME_ENDING, secret_name
from backbrief.core.redaction.rule import Rule, Span, compiled

_QUOTE = r"""\\*["']"""
_COLOUR = r"\x1b\[[0-9;]*[mK]"
_STYLE = rf"(?:\*\*|{_COLOUR})*"
_YAML_BLOCK = r"[|>][+-]?(?:\r?\n|\\+n) +"
_TYPE = r": ?&?(?:str|[sS]tring|SecretStr|Final)(?: \| None)? | string "
_SEPARATORS = (
    rf"(?:{_QUOTE}\]?)?(?:{_TYPE})?{_STYLE}[ \t]*(?:=>|[:?]?=|:(?:\*\* )?)[ \t]*(?:{_COLOUR})*(?:{_YAML_BLOCK})?",
    rf"(?:{_QUOTE})?,?(?:\s|\\+[nr])+(?:{_QUOTE})?value(?:{_QUOTE})?[:=] ?",  # a name and value pair, as in Kubernetes
    rf"{_QUOTE}, ?",  # arguments in a list or a call
    ">",  # XML
)
_ASSIGNED = rf"{NAME_ENDING}({'|'.join(_SEPARATORS)})"
_SETTER = (
    r"ENV|[Ss]et[Ee]nv|setx|set(?: -[a-zA-Z]+)+|(?:config(?:ure)?|secrets?|env|vars?)[ :](?:set|add|put)(?: --?[\w-]+)*"
)
_SPACED = rf"(?:(?:^|\s)--[\w-]*|(?:{_SETTER}) {_QUOTE}?[\w./:-]*){NAME_ENDING}({_QUOTE}? +)"

# Read from its end, a name stops at an escaped newline or a colour code, and runs over the space in "API key".
_NAME_BACKWARDS = re.compile(rb"(?i:yek (?:ipa|terces|ssecca))?(?:(?![nrt]\\|(?:m[0-9;]{1,12}|K)\[\x1b)[\w-])*")
# A call whose second argument is the value, or the default, of the setting that its first names.
_SETTING_CALL = re.compile(
    rb"(?i:env\w*|define|default|property|config|get_?setting|fetch|variable|(?:env\w*|conf\w*|settings|cfg)\.[gs]et\w*"
    rb"|header|\.put)\( ?\\*[\"'][\w.:-]*\Z"
)
_COLOURS = re.compile(_COLOUR.encode())
_OPENING = re.compile(rb"""[bruLN@]?(\\{0,7})("{3}|["'`])""")
_NEXT_FIELD = rb"[&;,][\w -]{1,40}[=:]|&&|</"
_BARE = re.compile(rb"""(?:[^\s"'`\\\x1b&;,<]+|\\(?![\\nrt"'\s])|(?!%s)[&;,<])*""" % _NEXT_FIELD)
# A value is judged by its start and its surroundings, so the work on each name is bounded.
_CONTEXT_BYTES = 100
_SAMPLE_BYTES = 200
_MAX_QUOTED_BYTES = 8192


def _rule(pattern: str) -> Rule:
    def find(data: bytes) -> Iterator[Span]:
        position = 0
        while match := compiled(pattern).search(data, position):
            name_end, position = match.span(1)
            assignment = _assignment(data[max(0, name_end - _CONTEXT_BYTES) : name_end], data[name_end:position])
            if assignment and (span := _secret_at(data, position, assignment)):
                yield span
                # A quote that was never closed runs over an escaped newline, and may take in the next secret's name.
                newline = data.find(rb"\n", span.start, span.end)
                position = span.end if newline < 0 else newline

    return Rule(pattern.encode(), find)


def _assignment(before: bytes, separator: bytes) -> Assignment | None:
    name_start = len(before) - _end_of(_NAME_BACKWARDS, before[::-1], 0, len(before))
    lead, name = before[:name_start], before[name_start:]
    meaning, separator = secret_name(name.decode()), _COLOURS.sub(b"", separator)
    if meaning and _assigns(lead, name, separator.strip()):
        return Assignment(lead, name, separator, meaning)
    return None


def _assigns(lead: bytes, name: bytes, separator: bytes) -> bool:
    if separator == b">":
        return lead.endswith(b"<")
    if separator.endswith(b","):
        return name.startswith(b"--") or bool(_SETTING_CALL.search(lead))
    if separator == b":":
        # A test runner's verdict, `${TOKEN:?unset}`, `/etc/passwd: denied`, `a ? password : b`.
        return name != b"PASS" and not lead.endswith((b"${", b"etc/", b"? "))
    return not (separator.endswith(b":") and lead[:-1].endswith(b"? "))


def _secret_at(data: bytes, start: int, assignment: Assignment) -> Span | None:
    if opening := _OPENING.match(data, start):
        start = opening.end()
        end = _quoted_end(data, start, len(opening[1]), opening[2])
        if not is_quoted_secret(assignment, data[start : min(end, start + _SAMPLE_BYTES)]):
            return None
    elif assignment.separator.rstrip().endswith(b",") and not assignment.name.startswith(b"--"):
        return None  # a call's argument with no quotes is code
    else:
        end = _bare_end(data, start, start + _SAMPLE_BYTES)
        if not is_bare_secret(assignment, data[start:end], data[end : end + _CONTEXT_BYTES]):
            return None
        end = _bare_end(data, start, len(data))
    return Span(start, end, assignment.meaning.kind)


def _quoted_end(data: bytes, start: int, escapes: int, quote: bytes) -> int:
    """Finds the quote that is escaped as deeply as the opening one or, if the value was cut off, the line's end."""
    limit = start + _MAX_QUOTED_BYTES
    for match in _quotes_and_newlines(quote).finditer(data, start, limit):
        backslashes = len(match[1])
        if match[2] != quote or backslashes < escapes:
            return match.start()
        if (backslashes - escapes) % (2 * escapes + 2) == 0:
            return match.start(2) - escapes
    return len(data) if len(data) <= limit else _bare_end(data, start, len(data))


@lru_cache
def _quotes_and_newlines(quote: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"(?<!\\)(\\*)(%s|[\r\n])" % quote)


def _bare_end(data: bytes, start: int, limit: int) -> int:
    value = data[start : _end_of(_BARE, data, start, limit)].rstrip(b",;:)]}")
    return start + len(value if value.endswith(b"...") else value.rstrip(b".)"))


def _end_of(pattern: re.Pattern[bytes], data: bytes, start: int, limit: int) -> int:
    return match.end() if (match := pattern.match(data, start, limit)) else start


RULES = (_rule(_ASSIGNED), _rule(_SPACED))
