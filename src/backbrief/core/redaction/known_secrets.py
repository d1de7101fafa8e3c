"""Which values in a process's environment are secrets."""

from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from backbrief.core.redaction.connections import URL_PASSWORD
from backbrief.core.redaction.literals import is_literal, is_path, looks_secret
from backbrief.core.redaction.names import secret_name
from backbrief.core.redaction.rule import compiled, encoded

_URL_PASSWORD = compiled(URL_PASSWORD)
# These are removed wherever they stand, so a default such as `postgres` would take an everyday word out of every text.
_EVERYDAY_WORDS = frozenset(
    ("postgres", "postgresql", "password", "changeme", "backbrief", "rabbitmq", "localhost", "development", "disabled")
)


def secret_values(environ: Mapping[str, str]) -> Iterator[str]:
    for name, value in environ.items():
        candidates = [value.strip()] if _holds_secret(name, value) else []
        for match in _URL_PASSWORD.finditer(encoded(value)):
            password = match[1].decode(errors="surrogatepass")
            candidates += [password, unquote(password)]
        yield from filter(_is_distinctive, candidates)


def _holds_secret(name: str, value: str) -> bool:
    named = secret_name(name.upper())
    if named is None or is_path(encoded(value)):
        return False
    return named.is_sure or looks_secret(encoded(value.strip()))


def _is_distinctive(value: str) -> bool:
    shortest = 8 if value.isalpha() or value.isdigit() else 6
    return len(value) >= shortest and value.lower() not in _EVERYDAY_WORDS and is_literal(encoded(value))
