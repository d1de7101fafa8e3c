"""Credentials on their way to a server: in a URL, an HTTP header or a client's own flags."""

from backbrief.core.redaction.literals import is_literal, looks_random
from backbrief.core.redaction.rule import WORD_START, pattern_rule

_QUOTE = r"""(?:\\*["'`])"""
_HEADER_END = rf"{_QUOTE}?\]?[ \t]*(?:[:=,]|=>)[ \t]*{_QUOTE}?"
_CREDENTIAL = r"[\w.~+/:|-]"
_SCHEME = "(?:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm)"
_WORD = r"""[^\s"'`\\]"""
_ARGUMENT = rf"""('[^'\n]+'|"[^"\n]+"|{_WORD}+)"""
_COOKIE = r"""[\w.-]+=(?:"[^\s";]+"|[^\s"'`\\;]*)"""
# The rest of one command, over continued lines.
_ARGUMENTS = r"(?:[^\n|;&]|\\\r?\n)*?[ \t]"

_CURL_USER = rf"curl\b{_ARGUMENTS}(?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =])"
_PROSE = (b"token", b"tokens", b"auth", b"authentication", b"header", b"scheme", b"credentials")

URL_PASSWORD = r"""://[^\s/:@"'`\\\[]*:([^\s/"'`\\]+|[A-Za-z][\w+/=]+)@[\w\[${/]"""


def _is_argument(value: bytes) -> bool:
    return is_literal(value.strip(b"\"'")) and not value.startswith(b"-")


def _is_credential(value: bytes) -> bool:
    is_word = value.translate(None, b"_-.").isalpha() and (value.isupper() or value.lower().strip(b".") in _PROSE)
    return is_literal(value) and not is_word


def _is_cookie(value: bytes) -> bool:
    return is_literal(value.partition(b"=")[2])


RULES = (
    pattern_rule("password", URL_PASSWORD, is_literal),
    pattern_rule("token", r"https?://([\w-]{20,})(?::|:x-oauth-basic)?@\w", looks_random),
    pattern_rule(
        "token",
        r"[?&](?:amp;)?(?i:key|sig|signature|x-(?:amz|goog)-signature|code|jwt)=([\w%+/=.~-]{16,})",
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
        rf"""(?:{WORD_START}(?i:cookie){_QUOTE}?: *|--cookie[ =]){_QUOTE}?({_COOKIE}(?:; ?{_COOKIE})*)""",
        _is_cookie,
    ),
    *(
        pattern_rule("password", rf"{WORD_START}{command}", _is_argument)
        for command in (
            rf"""{_CURL_USER}(?:\\*")?[^\s:"']*:({_WORD}+)""",
            rf"""{_CURL_USER}'[^\s:"']*:([^'\n]+)'""",
            rf"(?:mysql|mariadb)(?:-?dump|-?admin|sh)?\b{_ARGUMENTS}-p{_ARGUMENT}",
            rf"sshpass +-p ?{_ARGUMENT}",
            rf"(?:(?:docker|podman|az|oc|registry) login|mongo(?:sh|dump|restore))\b{_ARGUMENTS}-p +{_ARGUMENT}",
            rf"(?:redis|valkey)-cli\b{_ARGUMENTS}-a +{_ARGUMENT}",
            rf"openssl\b{_ARGUMENTS}pass:({_WORD}+)",
            rf"machine +[\w.-]+\s+login +\S+\s+password +({_WORD}+)",
            r"(?:(?i:(?:user|to) \S+ identified by|(?:with|login|encrypted) password)"
            r"|IDENTIFIED BY|PASSWORD) +'([^'\n]+)'",
        )
    ),
)
