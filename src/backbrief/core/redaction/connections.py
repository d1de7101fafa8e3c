"""Credentials on their way to a server: in a URL, a connection string or an HTTP header."""

from backbrief.core.redaction.literals import is_generated, is_hex, is_literal, is_made_up, looks_random
from backbrief.core.redaction.rule import QUOTE, WORD_START, pattern_rule

_HEADER_END = rf"{QUOTE}?\]?[ \t]*(?:[:=,]|=>)[ \t]*{QUOTE}?"
_CREDENTIAL = r"[\w.~+/:|-]"
_SCHEME = "(?:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm)"
_COOKIE = r"""[\w.-]+=(?:"[^\s";]+"|[^\s"'`\\;]*)"""

# Addresses that are themselves the key: webhooks, pings, and the endpoints of blockchain nodes.
_KEYED_URL = (
    r"""(?:(?i:hook|rpc)\w*["']? ?[=:] ?\\*["']?https?://[\w.@:/-]*?"""
    r"|https?://[\w.@:/-]*?(?:(?i:hook)|hc-ping|infura|alchemy|quiknode|rpc\.|/(?:key|token|t|ical|push|ping|heartbeat)\b)[\w.@:/-]*?)"
)
_PROSE = (b"token", b"tokens", b"auth", b"authentication", b"header", b"scheme", b"credentials")

URL_PASSWORD = r"""://[^\s/:@"'`\\\[]*:([^\s/"'`\\]+|[A-Za-z][\w+/=]+)@[\w\[${/]"""


def _holds_key(path: bytes) -> bool:
    return any(is_generated(part) or is_hex(part) for part in path.split(b"/"))


def _is_credential(value: bytes) -> bool:
    is_word = value.translate(None, b"_-.").isalpha() and (value.isupper() or value.lower().strip(b".") in _PROSE)
    return is_literal(value) and not is_word


def _is_cookie(value: bytes) -> bool:
    return is_literal(value.partition(b"=")[2])


RULES = (
    pattern_rule("password", URL_PASSWORD, is_literal),
    pattern_rule("token", r"rtmps?://[\w.:/-]+/([\w-]{16,})", looks_random),
    pattern_rule("token", r"(?:https?|nats|wss?)://([\w-]{20,})(?::|:x-oauth-basic)?@\w", looks_random),
    pattern_rule(
        "token",
        r"[?&](?:amp;)?(?i:key|sig|signature|x-(?:amz|goog)-signature|code|jwt|appid|sas|ticket)=([\w%+/=.~-]{16,})",
        looks_random,
    ),
    pattern_rule(
        "authorization",
        rf"(?i:authorization{_HEADER_END}{_SCHEME} +)({_CREDENTIAL}{{4,}}=*)",
        _is_credential,
    ),
    pattern_rule("authorization", rf"(?i:authorization){_HEADER_END}([\w+/-]{{16,}}{_CREDENTIAL}*=*)", looks_random),
    pattern_rule("authorization", rf"{WORD_START}[Bb]earer +({_CREDENTIAL}{{16,}}=*)", looks_random),
    pattern_rule(
        "cookie",
        rf"""(?:{WORD_START}(?i:cookie){QUOTE}?: *|--cookie[ =]){QUOTE}?({_COOKIE}(?:; ?{_COOKIE})*)""",
        _is_cookie,
    ),
    # Go's MySQL driver, Oracle's tools, and a URL with no scheme.
    pattern_rule("password", r"""\w:([^\s/:"'`\\]+)@(?:tcp|unix)\(""", is_literal, trigger=r"@(?:tcp|unix)\("),
    pattern_rule(
        "password", r"""(?:thin:|[\s"'=])\w+[:/]([^\s/:"'`\\]{8,})@[\w/(]""", is_made_up, trigger=r"\S@[\w/(]"
    ),
    pattern_rule("token", rf"{_KEYED_URL}/([\w-]{{16,}}[\w.@/-]*)", _holds_key, trigger="https?://"),
)
