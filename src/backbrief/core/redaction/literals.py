"""Tells a literal secret from code, prose, and whatever only stands in a secret's place."""

import re
from typing import NamedTuple

from backbrief.core.redaction.names import SecretName, secret_name

_NOT_A_VALUE = re.compile(
    rb"""(?x)
    \[REDACTED | \$[({] | \{\{ | \#\{ | <% | %\( | \\\( | op:// | arn:aws: | ENC\[ | (?:process\.env|os\.environ)\b
    | (?: \$[A-Z_][A-Z0-9_]* | \$[a-z_][A-Za-z_]* | \$\d | \$env:\w+ | %\w+% | %[sdvqr] | env[:(][A-Z_]+\)?  # variables
        | \{[\w.\[\]'"()!:]*\} | <[^<>]*>? | \[[A-Za-z _-]*\]? | __[A-Z_]+__  # templates
        | [^\w\x80-\xff]* | (?:\xe2\x80\xa2)+ | [xX]{3,}
        | [\w-]{0,16}(?:\*{3,}|\.{3}|\xe2\x80\xa6|[xX]{6}|_[xX]{3})\w{0,4} | [a-z]+_  # masks, and a prefix alone
        | (?:[A-Z]+_)*(?:PASSWORD|SECRET|TOKEN|KEY)
        | (?i: (?:[a-z]+[_-]){0,2}your[_ -][a-z _-]* | [a-z_-]*[_-]here | redacted | placeholder | hidden | masked
             | true | false | null | none | nil | undefined | yes | no | on | off | required | optional | string
             | set | unset | empty | missing | include | omit | same-origin | inherit | disabled | enabled
             | not[ _-][a-z]+ )
      )\Z
    """
)
_PATH = re.compile(rb"(?:~|\.{1,2}|\$\w+)/|[A-Z]:\\|https?://|/(?:Users/|[a-z._-]{3,}(?:/[\w ./-]*)?\Z)")
_BASE64 = re.compile(rb"(?=.*[A-Z])[A-Za-z0-9/]{40}")  # as long as an AWS secret
_DIGIT_BEFORE_LETTER = re.compile(rb"\d[A-Za-z]")
_CASE_CHANGE = re.compile(rb"[a-z][A-Z]")
_UNLIKE_A_WORD = re.compile(rb"(?=\S*[A-Za-z])(?=\S{8})\S*\d{3}\S*\Z|[A-Za-z0-9]{20,}=*\Z")
_HEX = re.compile(
    rb"(?i)(?:0x|[a-z]{2,8}[_-])?(?:[0-9a-f]{20,}(?:-[a-z]+\d+)?|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
)
_HEX_OR_PUNCTUATION = re.compile(rb"(?<![A-Za-z0-9])(?:[0-9a-f]{4,}|[0-9TZ]+)(?![A-Za-z0-9])|[^A-Za-z0-9]")
# A run of letters that can be spoken: `Parse` or `token`, but not `Xkq` or `wvbn`.
_WORD = re.compile(rb"[A-Z]?[a-z]{2,}|(?<![a-z\d])[A-Z]{3,}(?![a-z\d])")
_UNSPEAKABLE = re.compile(rb"(?i)\A[^aeiouy]*\Z|[^aeiouy]{5}|q[^ul]|[jvz][^aeiouys]|[^aeiouybdn][jqxz]")
_MIXING = re.compile(rb"[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])|[A-Z]{2}(?=[a-z])")
# The ids of agents' tool calls and of other services' objects, and keys that are meant to be public.
_NO_SECRET = re.compile(
    rb"(?:toolu|srvtoolu|call|msg|req|resp|ses|run|cus|sub|price|prod|acct|evt|pi|org|user|pk|PR\w{0,2}|IC?)_"
    rb"|chatcmpl-|sha\d+-|AAAA[BCE]"
)
# Letters and digits with a symbol, or a capitalized word or two and a number.
_CHOSEN = re.compile(
    rb"(?=.*[A-Za-z]{3})(?=.*\d)(?=.+[!@#$%^&*])[\w!@#$%^&*.+?~-]{8,40}|[A-Z][a-z]+[._-]?[A-Za-z][a-z]+[._-]?\d{2,6}"
    rb"|(?=.*[a-z])(?=.*[A-Z])(?=.{8})(?:[A-Za-z]+[013457][a-z]+)+\d*"
)
_USER_PREFIX = re.compile(rb"\A\w+[:/]")
_FILE_OR_CLASS = re.compile(rb"(?:\.[a-z]{2,4}|[a-z]{4}Key)\Z|\A[a-z]{4,}\.[A-Z]")
_CODE_NAME = re.compile(
    rb"\ATest|(?i:sha|md|aes|base|utf|int|argon|pbkdf|oauth|pkcs|rfc|[a-z_.-]v)-?\d|\.[a-z]{1,4}\Z|@v?\d+\.|\A[\w.-]+#\d+\Z"
)
_SENTENCE = re.compile(rb"[A-Z][a-z]* \S+ |(?=[A-Z].* ).*(?i:password|secret|token|key)\b|(?i:bearer|basic) ")
# In `input("Password: ").strip()` the quote after the name closes a string.
_AFTER_A_STRING = re.compile(rb"[\s),;\]}]|[+.%] ?[$\w.]+ ?(?:[+.(),;]|\Z)")
_ONE_MIXED_WORD = re.compile(rb"[)\]}][\w!@#$%^&*-]{7,}")
_CALL = re.compile(rb"[&*!@:-]*[A-Za-z_$][A-Za-z_$.]*\d{0,2}(?:[(\[<]|!\(|::|->)")
_ATTRIBUTE = re.compile(rb"[&*!@]*[A-Za-z_$][\w$]*[?!]?\.[A-Za-z_](?![a-z]*\d+\Z)|:\w+:")
_IDENTIFIER = re.compile(rb"[&*@:]?[A-Za-z_]+[?!]?")
_TYPE_NAME = re.compile(
    rb"&?(?:str|bytes|int|bool|boolean|number|any|unknown|object|text|read|write"
    rb"|(?:[A-Z][A-Za-z]*)?(?:Str|String|Bytes|Text|Any|Type|Field|Key|Token|Mgr|Manager|Provider|Callback))[?!]?"
)
_START_OF_ENTRY = re.compile(rb"""(?:\A|[\n\t"'.<>|]|\\n|\xe2\x86\x92|\d[:-]|  )[ +-]*\Z""")
_END_OF_ENTRY = re.compile(rb"""[ \t]*(?:\Z|\#|\\*["']|(?:\r?\n|\\+[nr])(?!\s*[})]))""")
_PROSE_AFTER_A_FLAG = re.compile(
    rb"[A-Z_]+|and|are|arguments?|can|flags?|for|from|instead|not|options?|parameters?|the|via|was|when|will|with"
)


class Assignment(NamedTuple):
    lead: bytes
    """What stands before the name."""
    name: bytes
    separator: bytes
    meaning: SecretName


def is_literal(value: bytes) -> bool:
    """Whether this is a value, and not a variable, a template, a mask or a word that says there is none."""
    return not _NOT_A_VALUE.match(value[:200])


def is_path(value: bytes) -> bool:
    return bool(_PATH.match(value[:200])) and not (_BASE64.fullmatch(value) and looks_random(value))


def looks_random(value: bytes) -> bool:
    """Whether letters and digits, or upper and lower case, are mixed more than they are in names."""
    sample = value[:200]
    if len(sample) < 8 or b" " in sample:
        return False
    if len(_DIGIT_BEFORE_LETTER.findall(sample)) >= 2:
        return True
    return len(sample) >= 16 and len(_CASE_CHANGE.findall(sample)) * 5 > len(sample)


def looks_secret(value: bytes) -> bool:
    """Whether a value under a name with other uses is a secret, or a user's name and one."""
    password = _USER_PREFIX.sub(b"", value[:200])
    return looks_random(value) or bool(_UNLIKE_A_WORD.match(value[:200])) or looks_chosen(password)


def is_generated(word: bytes) -> bool:
    """Whether a word is so unlike language, code, a hash or a known kind of id that it needs no exact name to go."""
    if len(word) < 10 or _NO_SECRET.match(word) or _FILE_OR_CLASS.search(word) or not _may_be_secret(word):
        return False
    mixed = _HEX_OR_PUNCTUATION.sub(b" ", word[:200])
    length = len(mixed) - mixed.count(b" ")
    spoken = sum(len(run) for run in _WORD.findall(mixed) if len(run) > 2 and not _UNSPEAKABLE.search(run))
    mixing = len(_MIXING.findall(mixed))
    return length >= 8 and mixing >= max(3, length // 12) and spoken <= length * 0.4 + mixing * 0.7


def is_hex(word: bytes) -> bool:
    """Whether a word is a long hex number or a UUID, which only its place tells from a commit or an id."""
    return bool(_HEX.fullmatch(word)) and looks_random(word)


def looks_chosen(word: bytes) -> bool:
    """Whether a word is mixed as a person mixes a password: `Winter2024`, `s3cret!pw`."""
    return bool(_CHOSEN.fullmatch(word)) and _may_be_secret(word) and not _CODE_NAME.search(word)


def is_made_up(word: bytes) -> bool:
    """Whether a word was made to be a secret, by a generator or by a person."""
    return is_generated(word) or looks_chosen(word)


def is_given_secret(value: bytes) -> bool:
    """Whether a value that stands where only a secret can is one, and not a flag, a path or a variable."""
    return _may_be_secret(value) and not value.startswith((b"-", b"<", b"|", b">", b"&&"))


def is_quoted_secret(assignment: Assignment, value: bytes) -> bool:
    if not _may_be_secret(value) or _SENTENCE.match(value):
        return False
    if _AFTER_A_STRING.match(value) and not (looks_random(value) or _ONE_MIXED_WORD.fullmatch(value)):
        return False
    return not _repeats_name(assignment, value) if assignment.meaning.is_sure else looks_secret(value)


def is_bare_secret(assignment: Assignment, value: bytes, rest: bytes) -> bool:
    """Whether an unquoted value is a secret and not code or prose. `rest` is what follows it."""
    lead, name, separator, meaning = assignment
    if not _may_be_secret(value) or (value[:1] in b"-=>([{" and not looks_random(value.partition(b",")[0])):
        return False
    if separator == b">":
        return rest.startswith(b"</") and (meaning.is_sure or looks_secret(value))
    in_query = separator == b"=" and lead.endswith((b"?", b"&", b";"))
    in_shell = separator == b"=" and (name.isupper() or name.startswith(b"-"))
    if _is_expression(value) and not (in_query or (in_shell and not rest.startswith((b",", b")", b'"', b"'")))):
        return False
    if not (meaning.is_sure or in_query):
        return looks_random(value) if _IDENTIFIER.fullmatch(value) else looks_secret(value)
    if in_shell or in_query:
        return True
    if separator.isspace():
        return not _PROSE_AFTER_A_FLAG.fullmatch(value)
    if _IDENTIFIER.fullmatch(value) and not looks_random(value):
        return _is_word_secret(assignment, value, rest)
    return meaning.kind == "password" or not (value.isdigit() and len(value) < 6)


def _may_be_secret(value: bytes) -> bool:
    return len(value) >= 3 and is_literal(value) and not is_path(value)


def _is_expression(value: bytes) -> bool:
    return bool(_CALL.match(value) or (_ATTRIBUTE.match(value) and not (len(value) >= 20 and looks_random(value))))


def _is_word_secret(assignment: Assignment, word: bytes, rest: bytes) -> bool:
    """Whether a plain word is configuration, as `password: swordfish` alone on its line is, and not code."""
    lead, name, separator, _ = assignment
    if _repeats_name(assignment, word) or _TYPE_NAME.fullmatch(word) or (word.isupper() and b"_" in word):
        return False
    if separator == b"=":
        is_indented_name = lead.endswith((b"  ", b"\t", b".")) and b"_" in word
        return not (is_indented_name or rest.startswith((b",", b")")) or lead.endswith((b"(", b", ")))
    if b"=" in separator and (not (word.isalpha() and word.islower()) or lead.endswith((b".", b" ", b"\t"))):
        return False
    is_entry = separator.endswith(b" ") and (name.isupper() or _START_OF_ENTRY.search(lead[-24:]))
    return bool(is_entry and not separator.endswith(b", ") and _END_OF_ENTRY.match(rest))


def _repeats_name(assignment: Assignment, value: bytes) -> bool:
    """Whether the value names a field or a variable, as in `PASSWORD = "password"` or `key = "OPENAI_API_KEY"`."""
    if value.isupper() and b"_" in value and _IDENTIFIER.fullmatch(value):
        return secret_name(value.decode()) is not None
    return assignment.name.lower().translate(None, b"_-") == value.lower().translate(None, b"_-")
