"""What a fact is found by: its words, the entities that it names, and what its sessions touched."""

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import pairwise

from backbrief.core.claims.paths import path_in
from backbrief.core.text import word_set
from backbrief.core.words import split_humps, split_words

_MAX_TERM_CHARS = 120
_PATH_TAILS = 3
_PROGRAMS = word_set(
    "git gh npm pnpm yarn bun npx node deno pip uv poetry python pytest tox ruff mypy cargo rustup docker podman"
    " kubectl helm terraform make go gradle mvn dotnet bundle rake rails alembic psql celery aws gcloud systemctl"
)
_NO_SUBCOMMAND = word_set("a an the and or is are to in on for with it sure that as of not")
_PIECE = re.compile(r"[\w#$@~./\\+-]+")
_TICKET = re.compile(r"[a-z][a-z0-9]{1,9}-\d{1,7}|#\d{1,7}|t_[0-9a-z]*\d[0-9a-z]*")
_IDENTIFIER = re.compile(r"^--?[A-Za-z]|\w[_.][A-Za-z_]|[a-z][A-Z]|[A-Za-z]\d\d")


class Via(StrEnum):
    """The first character of a term."""

    WORD = "w"
    ENTITY = "e"
    TOUCHED = "t"  # a file or a ticket of a session that the fact came from
    SESSION = "s"


def term(via: Via, text: object) -> str:
    return f"{via}{text}"[:_MAX_TERM_CHARS]


def words_in(text: str) -> list[str]:
    """Splits text into words, and names into their parts too: `retryPolicy` gives itself, `retry` and `policy`."""
    return list(dict.fromkeys(split_words(text) + split_words(split_humps(text))))


def entities_in(text: str) -> dict[str, str]:
    """Maps each path, ticket, command and identifier in a text, in lower case, to its kind."""
    pieces = [piece.rstrip(".-").lstrip("$") for piece in _PIECE.findall(text)]
    found = {name: kind for piece in pieces for name, kind in _named_by(piece)}
    for program, argument in pairwise(piece.lower() for piece in pieces):
        if program in _PROGRAMS and argument and argument not in _NO_SUBCOMMAND:
            found[f"{program} {argument}"] = "command"
    return found


def path_tails(path: str) -> list[str]:
    """Returns the ways to write a path by its last parts, from its name alone upwards."""
    parts = [part for part in re.split(r"[/\\]", path.lower()) if part not in ("", ".", "..", "~")]
    return ["/".join(parts[-size:]) for size in range(1, min(len(parts), _PATH_TAILS) + 1)]


def _named_by(piece: str) -> Iterator[tuple[str, str]]:
    if _TICKET.fullmatch(piece.lower()):
        yield piece.lower(), "ticket"
    elif path_in(piece) or "/" in piece or "\\" in piece:
        yield from ((tail, "path") for tail in path_tails(piece))
    elif _IDENTIFIER.search(piece):
        yield piece.lower(), "identifier"
