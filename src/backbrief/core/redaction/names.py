"""Tells a secret's name from other names."""

import re
from functools import lru_cache
from typing import NamedTuple

_ENDINGS = "password|passwd|passphrase|pass|pwd|secret|token|key|auth|credentials?|creds|pat"
_VARIANTS = "base|value|prod|production|dev|staging|test|live|old|new|hex"
_WITH_SUFFIX = r"(?:SECRET|TOKEN|PASSWORD|(?:API|ACCESS|PRIVATE)_?KEY)(?:_[A-Z0-9]+)+"

NAME_ENDING = rf"(?:(?i:(?:{_ENDINGS})(?:[_-]?(?:{_VARIANTS}|b64|\d{{1,2}}))?)|{_WITH_SUFFIX})"
"""An RE2 pattern for the end of every name that `secret_name` can accept."""

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAME = re.compile(rf"(.*?)(_?)({_ENDINGS})(?:_(?:{_VARIANTS}|b))?")
_SUFFIXED = re.compile(_WITH_SUFFIX)
_ABOUT_A_SECRET = re.compile(r"_(?:ID|UUID|URL|URI|FILE|PATH|DIR|NAME|ARN|HASH|SHA\d*|RE|REGEX|PATTERN|CHARS)\Z")
_SECRET_KEY = re.compile(r"(?:api|secret|access|private|signing|encryption|master|license|account|subscription)\Z")
_SECRET_TOKEN = re.compile(r"(?:api|access|auth|refresh|bearer|secret|private|bot|session|security)\Z")
_PROVIDER = re.compile(r"(?:open_?ai|anthropic|open_?router|together|gemini|google|azure|aws|stripe|app|client)\Z")
_FORGE = re.compile(r"(?:git_?hub|gh|git_?lab|azure|devops|ado)\Z")
_HARMLESS = re.compile(
    r"(?:^|_)(?:public|pub|publishable|cache|idempotency|primary|foreign|sort|partition|gpg|page|next"
    r"|continuation|cancellation|eos|bos|pad|unk|sep|cls|mask|max)(?:_|\Z)"
)


class SecretName(NamedTuple):
    kind: str
    is_sure: bool
    """Any literal under this name is a secret. Otherwise the name has other uses, and the value must look like one."""


@lru_cache(maxsize=1024)
def secret_name(name: str) -> SecretName | None:
    """What `DB_PASSWORD`, `apiKey` or `x-auth-token` names. None for `max_tokens` or `cache_key`."""
    if not (match := _NAME.fullmatch("_".join(_WORDS.findall(name)).lower())):
        is_suffixed = _SUFFIXED.search(name) and not _ABOUT_A_SECRET.search(name)
        return SecretName("secret", is_sure=False) if is_suffixed else None
    qualifier, gap, ending = match.groups()
    if ending in {"password", "passwd", "passphrase", "secret"}:
        return SecretName("secret" if ending == "secret" else "password", is_sure=True)
    if ending == "key" and _SECRET_KEY.search(qualifier):
        return SecretName("aws_secret" if qualifier.endswith("secret_access") else "api_key", is_sure=True)
    if _HARMLESS.search(qualifier) or (qualifier and not gap and ending != "token"):
        return None
    is_variable = name.isupper() and not name.startswith("_")
    if ending == "token":
        return SecretName("token", is_variable or name.startswith("--") or bool(_SECRET_TOKEN.search(qualifier)))
    if ending in {"pass", "pwd"}:
        return SecretName("password", is_variable and bool(qualifier))
    if ending == "pat":
        return SecretName("token", is_sure=True) if _FORGE.search(qualifier) else None
    is_any_key = ending == "key" and not ((is_variable and qualifier) or _PROVIDER.search(qualifier))
    return None if is_any_key else SecretName("secret", is_sure=False)
