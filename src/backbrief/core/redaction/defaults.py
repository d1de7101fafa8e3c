"""Secrets that code falls back on when a setting is missing: `${DB_PASSWORD:-x}`, `env.API_KEY || "x"`."""

from collections.abc import Iterator

from backbrief.core.redaction.literals import Assignment, is_quoted_secret
from backbrief.core.redaction.names import NAME_ENDING, secret_name
from backbrief.core.redaction.rule import QUOTE, Rule, Span, compiled

_NAME = rf"([\w-]*{NAME_ENDING})"
_TEXT = rf"""([^"'`\\\n]+){QUOTE}"""
_STRING = QUOTE + _TEXT
_OR_ELSE = (
    rf"(?:(?:{QUOTE}[\])])? ?(?:\|\|=?|\?\?=?|\?:|\bor\b|\| ?default\(?)|{QUOTE}\) ?\{{"
    rf"|{QUOTE}\)+\.(?:unwrap_or|unwrap_or_else|orElse|getOrElse|default)\((?:\|_\|)?) ?"
)
_SHELL_WORD = r"""([^\s"'`\\}?+=-][^\s"'`\\}]*)"""
_DEFAULT_ARGUMENT = rf"(?i:default(?:_?value)?) ?[=:] ?{QUOTE}"


def _rule(pattern: str, trigger: str) -> Rule:
    def find(data: bytes) -> Iterator[Span]:
        for match in compiled(pattern).finditer(data):
            name, value = match.groups()
            meaning = secret_name(name.decode())
            if meaning and is_quoted_secret(Assignment(b"", name, b"=", meaning), value):
                yield Span(match.start(2), match.end(2), meaning.kind)

    return Rule(trigger.encode(), find)


RULES = (
    # The shell, Compose and Spring.
    _rule(rf"\$\{{(?:[\w-]+\.)*{_NAME}(?::?[-=]|:){QUOTE}?{_SHELL_WORD}{QUOTE}?\}}", r"\$\{[\w.-]+[:=-]"),
    _rule(rf"{_NAME}(?:=|: ){QUOTE}?\$\{{\w+:-{_SHELL_WORD}\}}", r"\$\{\w+:-"),
    _rule(rf"{_NAME}{_OR_ELSE}{_STRING}", rf"{NAME_ENDING}{_OR_ELSE}{QUOTE}"),
    # A field, an option or a setting that is declared with its default.
    _rule(
        rf"{_NAME}(?:{QUOTE},|: ?\w+ = \w+\(|: ?\{{| = [\w.]+\()(?:[^\n()]*[ ,])?{_DEFAULT_ARGUMENT}{_TEXT}",
        _DEFAULT_ARGUMENT,
    ),
    _rule(rf"{_NAME}: [\w.()]+\.default\({_STRING}", rf"\.default\({QUOTE}"),
    # Terraform.
    _rule(rf"variable {QUOTE}{_NAME}{QUOTE} \{{(?:[^}}]*\s|[^}}]*\\n)?default *= *{_STRING}", f"variable {QUOTE}"),
)
