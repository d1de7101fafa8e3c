"""Files and printouts in which a secret is known by its place: `.pgpass`, `.netrc`, a Kubernetes Secret."""

import re
from collections.abc import Iterator

from backbrief.core.redaction.literals import is_generated, is_given_secret, looks_secret
from backbrief.core.redaction.rule import (
    ARGUMENT,
    LINE_END,
    LINE_START,
    NEWLINE,
    QUOTE,
    SPACE,
    Rule,
    Span,
    lines_of,
    pattern_rule,
)

_GAP = rf"(?:{SPACE}|{NEWLINE}(?:[\w./~-]+:)? *(?:\d+(?:\xe2\x86\x92|[:|-]|{SPACE}))?\+?)+"
_FIELD = r"[^\s\\]+"
_PGPASS = r"(?:\*|[A-Za-z/][\w./-]*|\d+(?:\.\d+){3}):(?:\*|\d{4,5}):(?:\*|[A-Za-z_][\w-]*):(?:\*|[A-Za-z_][\w.@-]*):"
_DIRECTIVES = "requirepass|masterauth|rootpw|bindpw|auth_pass|wpa-psk|(?:store|key)Password|r[ow]community"
_NETRC_LOGIN = rf"(?:{_GAP}(?:login|account|port){_GAP}{_FIELD})+"
_NETRC = rf"(?:(?:machine{_GAP}{_FIELD}|default){_NETRC_LOGIN}|machine{_GAP}[\w-]+\.{_FIELD})"
_SEED_PHRASE = "(?i:mnemonic|(?:seed|recovery)[ _]?(?:phrase|words))"
_BASE64_LINES = rf"{_GAP}((?:[A-Za-z0-9+/=]{{20,}}{_GAP})*[A-Za-z0-9+/=]{{20,}})"
_SECRET_KIND = rf"kind{QUOTE}?: *{QUOTE}?Secret\b"

_MANIFEST_BREAK = re.compile(rb"(?:\n|\\n)---")
_DATA_KEY = re.compile(rb"""(?:\\*"|\b|(?<=\\t))(?:stringD|d)ata(?:\\*")?: ?\{?\s*\Z""")
_ENTRY = re.compile(rb""" +(?:\\*")?[\w.-]+(?:\\*")?: +(?:\\*["'])?([^\s"'\\]+)""")
_DEEPEST_KEY = 200

_SECRET_KINDS = re.compile(_SECRET_KIND.encode())


def _find_in_manifests(data: bytes) -> Iterator[Span]:
    """Finds every value under the `data` of a Kubernetes Secret, whatever its key."""
    start = 0
    for end in (*(match.end() for match in _MANIFEST_BREAK.finditer(data)), len(data)):
        if _SECRET_KINDS.search(data, start, end):
            yield from _data_values(data, start, end)
        start = end


def _data_values(data: bytes, start: int, end: int) -> Iterator[Span]:
    depth = None
    for offset, line in lines_of(data, start, end):
        if depth is not None and line[depth : depth + 1] == b" ":
            if (entry := _ENTRY.match(line, depth)) and is_given_secret(entry[1]):
                yield Span(offset + entry.start(1), offset + entry.end(1), "secret")
        else:
            opening = _DATA_KEY.search(line, 0, _DEEPEST_KEY)
            depth = opening.start() if opening else None


RULES = (
    pattern_rule("password", rf"""{_PGPASS}((?:[^\s"'`\\]|\\+:)+)""", is_given_secret, trigger=r":(?:\*|\d{4,5}):"),
    pattern_rule("password", rf"{_NETRC}{_GAP}password{SPACE}+{ARGUMENT}", is_given_secret, trigger=f"password{SPACE}"),
    pattern_rule(
        "password", rf"{LINE_START}(?:{_DIRECTIVES}){SPACE}+{ARGUMENT}{LINE_END}", is_given_secret, trigger=_DIRECTIVES
    ),
    pattern_rule(
        "password",
        rf"{LINE_START}r[ow]community6?{SPACE}+{ARGUMENT}{SPACE}+(?:\d|default|localhost)",
        is_given_secret,
        trigger="r[ow]community",
    ),
    # Bundler's credentials for a host, and the password that Jenkins prints at its first start.
    pattern_rule("password", rf"""BUNDLE_\w+__[A-Z]+: *{QUOTE}?[\w.@-]+:([^\s"'\\/]+)""", is_given_secret),
    pattern_rule("password", rf"password to proceed to installation:{_GAP}([0-9a-f]{{32}})"),
    pattern_rule("password_hash", r"(\$(?:2[abxy]|apr1|[156y]|argon2i?d?|scrypt)\$[\w$./+=,]{28,})", looks_secret),
    pattern_rule("private_key", rf"(?:Private-Lines: \d+|BEGIN OpenVPN [\w -]+-----){_BASE64_LINES}"),
    pattern_rule("password", r"""_PIN=["']?(\d{4,12})\b"""),
    # The private members of a JSON Web Key.
    pattern_rule("private_key", rf"{QUOTE}(?:d|p|q|dp|dq|qi|k){QUOTE}: ?{QUOTE}([\w-]{{22,}}){QUOTE}", is_generated),
    pattern_rule("secret", rf"""dockerc(?:onfigjson|fg){QUOTE}?: *{QUOTE}?(ey[\w+/]+=*)"""),
    pattern_rule(
        "secret", rf"{_SEED_PHRASE}{QUOTE}? ?[=:]{SPACE}*{QUOTE}?([a-z]+(?: [a-z]+){{11,}})", trigger=_SEED_PHRASE
    ),
    Rule(_SECRET_KIND.encode(), _find_in_manifests),
)
