"""Tells a secret's name from other names."""

import re
from functools import lru_cache
from typing import NamedTuple

_ENDINGS = (
    "passwords?|passwd|pass_?phrase|passcode|pass|pwd?|secrets?|tokens?|keys?|auth|credentials?|creds|pat"
    "|psk|salt|pepper|hmac"
)
_VARIANTS = "base|value|prod|production|dev|staging|test|live|old|new|hex"
_WITH_SUFFIX = r"(?:SECRET|TOKEN|PASSWORD|(?:API|ACCESS|PRIVATE)_?KEY)(?:_[A-Z0-9]+)+"

NAME_ENDING = rf"(?:(?i:(?:{_ENDINGS})(?:[_-]?(?:{_VARIANTS}|b64|\d{{1,2}}))?)|{_WITH_SUFFIX})"
"""An RE2 pattern for the end of every name that `secret_name` can accept."""

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAME = re.compile(rf"(.*?)(_?)({_ENDINGS})(?:_(?:{_VARIANTS}|b))?")
_SUFFIXED = re.compile(_WITH_SUFFIX)
_ABOUT_A_SECRET = re.compile(r"_(?:ID|UUID|URL|URI|FILE|PATH|DIR|NAME|ARN|HASH|SHA\d*|RE|REGEX|PATTERN|CHARS)\Z")
_SECRET_KEY = re.compile(
    r"(?:api|secret|access|private|signing|encryption|master|license|account|subscription|pre_?shared)\Z"
)
_SECRET_TOKEN = re.compile(r"(?:api|access|auth|refresh|bearer|secret|private|bot|session|security)\Z")
_PROVIDER = re.compile(r"(?:open_?ai|anthropic|open_?router|together|gemini|google|azure|aws|stripe|app|client)\Z")
_FORGE = re.compile(r"(?:git_?hub|gh|git_?lab|azure|devops|ado)\Z")
# What may be joined to `pass` or `pw` with no gap: `bypass` and `compass` are no passwords.
_ACCOUNT = re.compile(
    r"(?:db|ssh|pg|sql|smtp|s?ftp|mail|redis|ldap|admin|root|user|bind|store|key|require|proxy|vnc)\Z"
)
_HARMLESS = re.compile(
    r"(?:^|_)(?:public|pub|publishable|cache|idempotency|primary|foreign|sort|partition|gpg|page|next"
    r"|continuation|cancellation|eos|bos|pad|unk|sep|cls|mask|max)(?:_|\Z)"
)
_LABEL_WORD = re.compile(
    rf"\w*(?:passw|passphrase|secret|credential|apikey)\w*|\w*(?:tokens?|pass)|{_ENDINGS}|\w+key|log(?:in|on)|signin"
    r"|auth(?:enticate|orization)?|identified|bearer|hmac|encrypt|decrypt|unlock|totp|otp|cookie|fernet|cipher|license|masterauth|authtok|admin|jwt|sign"
)
_IDENTIFYING_WORD = re.compile(
    r"ids?|[ug]uid|sid|kid|sha|md|h|hash|digest|checksum|integrity|fingerprint|thumbprint|etag|nonce|cursor|name|arn"
    r"|commit|rev|ref|version|request|trace|public|pub|publishable|site|file|path|dir|branch|session|ssh|rsa|ed"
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
    qualifier, gap, ending = match[1], match[2], match[3].replace("_", "")
    if ending.endswith("s") and ending not in {"pass", "credentials", "creds"}:
        return _plural(name, qualifier, ending)
    if ending in {"password", "passwd", "passphrase", "passcode", "secret", "psk"}:
        return SecretName("password" if ending.startswith("pass") else "secret", is_sure=True)
    if ending in {"pass", "pwd", "pw"} and _ACCOUNT.search(qualifier) and (name.isupper() or not gap):
        return SecretName("password", is_sure=True)
    if ending == "key" and _SECRET_KEY.search(qualifier):
        return SecretName("aws_secret" if qualifier.endswith("secret_access") else "api_key", is_sure=True)
    if _HARMLESS.search(qualifier) or (qualifier and not gap and ending != "token"):
        return None
    return _with_other_uses(name, qualifier, ending)


def _plural(name: str, qualifier: str, ending: str) -> SecretName | None:
    """A list of secrets is named like one of them, but so are counts, switches and maps."""
    is_listing = ending != "tokens" or name.isupper() or _SECRET_TOKEN.search(qualifier)
    singular = secret_name(name[:-1]) if is_listing and name[-1] in "sS" else None
    return singular and SecretName(singular.kind, is_sure=False)


def _with_other_uses(name: str, qualifier: str, ending: str) -> SecretName | None:
    is_variable = name.isupper() and not name.startswith("_")
    if ending == "token":
        return SecretName("token", is_variable or name.startswith("--") or bool(_SECRET_TOKEN.search(qualifier)))
    if ending in {"pass", "pwd", "pw"}:
        return SecretName("password", is_variable and bool(qualifier))
    if ending == "pat":
        return SecretName("token", is_sure=True) if _FORGE.search(qualifier) else None
    is_any_key = ending == "key" and not ((is_variable and qualifier) or _PROVIDER.search(qualifier))
    return None if is_any_key else SecretName("secret", is_sure=False)


@lru_cache(maxsize=4096)
def label_meaning(label: str) -> SecretName | None:
    """What a word says of a value near it. It is sure where the word is a secret's name, and not only about secrets."""
    words = [word.lower() for word in _WORDS.findall(label)]
    if named := secret_name(label):
        return SecretName(named.kind, is_sure=True)
    if not any(map(_LABEL_WORD.fullmatch, words)) or _HARMLESS.search("_".join(words)) or labels_an_id(label):
        return None
    return SecretName("password" if re.search("pass|log[io]n", label.lower()) else "secret", is_sure=False)


@lru_cache(maxsize=4096)
def labels_an_id(label: str) -> bool:
    """Whether the random value after this word identifies something, as after `request_id`, `sha256` or `publicKey`."""
    words = [word.lower() for word in _WORDS.findall(label)]
    if not words or secret_name(label):
        return False
    # Azure calls an account's secret its primary key.
    is_harmless = _HARMLESS.search("_".join(words)) and words[0] != "primary"
    return bool(is_harmless or _IDENTIFYING_WORD.fullmatch(words[-1]))
