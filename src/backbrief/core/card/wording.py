"""The phrases of a card: figures, paths, references and untrusted text, each fit to stand in Markdown."""

import re
from collections.abc import Sequence

from backbrief.core.text import counted, markdown_code, markdown_text, one_line
from backbrief.schemas.evidence import Check, CheckKind, Cited

_MOST_REFS = 5
_COMMAND_CHARS = 80
_PATH_CHARS = 100
_CODE_SPAN = re.compile(r"(?<!`)`([^`]{1,200})`(?!`)")


def cite(refs: Sequence[str]) -> str:
    shown = ["…", *refs[-_MOST_REFS:]] if len(refs) > _MOST_REFS else refs
    return f" ({', '.join(shown)})" if refs else ""


def cite_item(item: Cited) -> str:
    """Cites the result, which is where the evidence is, and labels what is not the session's own live work."""
    labels = [*item.refs[-1:], *(["rewound"] if item.rewound else [])]
    if item.subagent:
        labels.append(f"by a subagent, its {', '.join(item.subagent.refs[-1:])}")
    return f" ({', '.join(labels)})" if labels else ""


def prose(text: str, limit: int) -> str:
    """One line of someone's words. Their code spans stay code spans: escaped, they are hard to read in a terminal."""
    pieces = _CODE_SPAN.split(one_line(text, limit))
    return "".join(
        markdown_code(piece) if at % 2 else " " * piece.startswith(" ") + markdown_text(piece) + _trailing_space(piece)
        for at, piece in enumerate(pieces)
    )


def path(text: str, cwd: str | None) -> str:
    for separator in "/\\" if cwd else "":
        text = text.removeprefix(f"{(cwd or '').rstrip(separator)}{separator}")
    return markdown_code(text if len(text) <= _PATH_CHARS else "…" + text[1 - _PATH_CHARS :])


def command(line: str, cwd: str | None) -> str:
    if cwd and len(cwd) > 1:
        line = re.sub(rf"^cd ['\"]?{re.escape(cwd)}/?['\"]?\s*(?:&&|;)", "", line)
        line = re.sub(rf"(?<![\w/.]){re.escape(cwd)}/(?=[\w.])", "", line)
    first, *rest = [part for part in line.splitlines() if part.strip() and not part.lstrip().startswith("#")] or [line]
    return markdown_code(f"{first} …" if rest else first, _COMMAND_CHARS)


def counts(check: Check) -> str:
    if check.kind is not CheckKind.TESTS:
        return counted(check.failed, "problem") if check.failed else ""
    figures = ((check.failed, "failed"), (check.passed, "passed"), (check.skipped, "skipped"))
    return ", ".join(f"{count:,} {word}" for count, word in figures if count)


def span(seconds: int) -> str:
    if seconds < 90:
        return f"{seconds} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{round(hours / 24)} days"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def rounded(count: int) -> str:
    return f"{count / 1e6:.1f}M" if count >= 999_500 else f"{count / 1e3:.0f}k" if count >= 10_000 else f"{count:,}"


def _trailing_space(piece: str) -> str:
    return " " if piece.endswith(" ") and piece.strip() else ""
