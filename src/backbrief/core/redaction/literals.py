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
        | [\w-]{0,16}(?:\*{3,}|\.{3}|\xe2\x80\xa6|[xX]{6})\w{0,4}  # masks
        | (?:[A-Z]+_)*(?:PASSWORD|SECRET|TOKEN|KEY)
        | (?i: (?:[a-z]+[_-]){0,2}your[_ -][a-z _-]* | [a-z_-]*[_-]here | redacted | placeholder | hidden | masked
             | true | false | null | none | nil | undefined | yes | no | on | off | required | optional | string
             | set | unset | empty | missing | include | omit | same-origin | inherit )
      )\Z
    """
)
_PATH = re.compile(rb"(?:~|\.{1,2}|\$\w+)/|[A-Z]:\\|https?://|/(?:Users/|[a-z._-]{3,}(?:/[\w ./-]*)?\Z)")
_BASE64 = re.compile(rb"(?=.*[A-Z])[A-Za-z0-9/]{40}")  # as long as an AWS secret
_DIGIT_BEFORE_LETTER = re.compile(rb"\d[A-Za-z]")
_CASE_CHANGE = re.compile(rb"[a-z][A-Z]")
_UNLIKE_A_WORD = re.compile(rb"(?=\S*[A-Za-z])(?=\S{8})\S*\d{3}\S*\Z|[A-Za-z0-9]{20,}=*\Z")
_SENTENCE = re.compile(rb"[A-Z][a-z]* \S+ |(?=[A-Z].* ).*(?i:password|secret|token|key)\b|(?i:bearer|basic) ")
# In `input("Password: ").strip()` the quote after the name closes a string.
_AFTER_A_STRING = re.compile(rb"[\s),;\]}]|[+.%] ?[$\w.]+ ?(?:[+.(),;]|\Z)")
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
    return looks_random(value) or bool(_UNLIKE_A_WORD.match(value[:200]))


def is_quoted_secret(assignment: Assignment, value: bytes) -> bool:
    if not _may_be_secret(value) or _SENTENCE.match(value):
        return False
    if _AFTER_A_STRING.match(value) and not looks_random(value):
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
