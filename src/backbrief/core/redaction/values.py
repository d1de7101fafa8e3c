"""Tells a literal secret from what only stands in its place, and a secret's name from other names."""

import re
from enum import Enum, auto
from typing import NamedTuple

_STAND_IN = re.compile(
    rb"""(?x)
    \[REDACTED | \$[({] | \{\{ | \#\{ | <% | %\( | \\\( | op:// | arn:aws: | ENC\[ | (?:process\.env|os\.environ)\b
    | (?: \$[A-Z_][A-Z0-9_]* | \$[a-z_][A-Za-z_]* | \$\d | \$env:\w+ | %\w+% | %[sdvqr] | env[:(][A-Z_]+\)?
        | \{[\w.\[\]'"()!:]*\} | <[^<>]*>? | \[[A-Za-z _-]*\] | __[A-Z_]+__
        | [\W_]* | [xX]{3,} | [\w-]{0,16}(?:\*{3,}|\.{3}|\xe2\x80\xa6|[xX]{6})\w{0,4}
        | (?i: (?:[a-z]+[_-]){0,2}your[a-z _-]* | [a-z_-]*[_-]here | redacted | placeholder | hidden | masked
             | true | false | null | none | nil | undefined | yes | no | on | off | required | optional | string
             | unset | empty | missing | include | omit | same-origin | inherit )
      )\Z
    """
)
_PATH = re.compile(rb"(?:~|\.{1,2}|\$\w+)/|[A-Z]:\\|/(?:[a-z._-]+/[\w./-]*|[a-z._-]+)\Z|https?://")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_DIGIT_BEFORE_LETTER = re.compile(rb"\d[A-Za-z]")
_CASE_CHANGE = re.compile(rb"[a-z][A-Z]")

ENDINGS = "password|passwd|passphrase|pass|pwd|secret|token|key|auth|credentials?|creds|pat"
TRAILERS = "base|value|prod|production|dev|staging|test|live|old|new|hex"
_NAME = re.compile(rf"(.*?)_?({ENDINGS})(?:_(?:{TRAILERS}|b))?")
_SECRET_KEY = re.compile(r"(?:api|secret|access|private|signing|encryption|master|license|account|subscription)\Z")
_SECRET_TOKEN = re.compile(r"(?:api|access|auth|refresh|bearer|secret|private|bot|session|security)\Z")
_HARMLESS = re.compile(
    r"(?:^|_)(?:public|pub|publishable|cache|idempotency|primary|foreign|sort|partition|storage|gpg|page|next"
    r"|continuation|cancellation|eos|bos|pad|unk|sep|cls|mask|max|has|is|use|show)(?:_|\Z)"
)


class Certainty(Enum):
    SURE = auto()  # any literal under this name is a secret
    DOUBTFUL = auto()  # the name has other uses, so the value must look like a secret too


class SecretName(NamedTuple):
    kind: str
    certainty: Certainty


def secret_name(name: str) -> SecretName | None:
    """What `DB_PASSWORD`, `apiKey` or `x-auth-token` names. None for `max_tokens`, `PWD` or `cache_key`."""
    if not (match := _NAME.fullmatch("_".join(_WORDS.findall(name)).lower())):
        return None
    qualifier, ending = match.groups()
    is_word = not qualifier or match.start(2) > match.end(1)
    is_variable = name.isupper() and bool(qualifier)
    if ending in {"password", "passwd", "passphrase"}:
        return SecretName("password", Certainty.SURE)
    if ending == "secret":
        return SecretName("secret", Certainty.SURE)
    if ending == "key" and _SECRET_KEY.search(qualifier):
        return SecretName("aws_secret" if qualifier.endswith("secret_access") else "api_key", Certainty.SURE)
    if _HARMLESS.search(qualifier) or not (is_word or ending == "token"):
        return None
    if ending == "token":
        return SecretName("token", _sure_if(is_variable or bool(_SECRET_TOKEN.search(qualifier))))
    if ending in {"pass", "pwd"}:
        return SecretName("password", _sure_if(is_variable))
    return None if ending == "key" and not is_variable else SecretName("secret", Certainty.DOUBTFUL)


def is_literal(value: bytes) -> bool:
    """False for a variable, a template, a mask or a word that says there is no value."""
    return not _STAND_IN.match(value[:200])


def is_path(value: bytes) -> bool:
    return bool(_PATH.match(value[:200]))


def looks_random(value: bytes) -> bool:
    """Letters and digits, or upper and lower case, mixed more than they are in names."""
    sample = value[:200]
    if len(sample) < 8 or b" " in sample:
        return False
    changes = len(_CASE_CHANGE.findall(sample))
    return len(_DIGIT_BEFORE_LETTER.findall(sample)) >= 2 or (len(sample) >= 16 and changes * 5 > len(sample))


def _sure_if(condition: bool) -> Certainty:
    return Certainty.SURE if condition else Certainty.DOUBTFUL
