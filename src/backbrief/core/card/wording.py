"""The phrases of a card: figures, paths, references and untrusted text, each fit to stand in Markdown."""

import re
from collections.abc import Sequence

from backbrief.core.shell.syntax import without_heredocs
from backbrief.core.text import counted, markdown_code, markdown_text, one_line
from backbrief.schemas.evidence import Check, CheckKind, Cited

_MOST_REFS = 5
_COMMAND_CHARS = 90
_PATH_CHARS = 100
_ELIDED_HEREDOC = re.compile(r"<<-? ?\S+?((?: [^;]{0,100})?); …; \w+")
_SENTENCE = re.compile(r".{25,}?[.?!](?= [A-Z])")
_BOLD = re.compile(r"(?<!\S)\*\*(\w[^*\n]{0,80})\*\*")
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
    """Escapes someone's words as one line. Code spans stay code spans: escaped, they are hard to read in a terminal."""
    pieces = _CODE_SPAN.split(shortened(without_bold(text), limit))
    return "".join(
        markdown_code(piece) if at % 2 else " " * piece.startswith(" ") + markdown_text(piece) + _trailing_space(piece)
        for at, piece in enumerate(pieces)
    )


def without_bold(text: str) -> str:
    return _BOLD.sub(r"\1", text)


def headline(text: str, limit: int) -> str:
    """Returns the first sentence, shortened to `limit`."""
    line = one_line(text.strip().partition("\n\n")[0].lstrip("# "), 2 * limit)
    sentence = _SENTENCE.match(line)
    return prose(sentence[0].removesuffix(".") if sentence else line, limit)


def path(text: str, cwd: str | None) -> str:
    for separator in "/\\" if cwd else "":
        text = text.removeprefix(f"{(cwd or '').rstrip(separator)}{separator}")
    return markdown_code(text if len(text) <= _PATH_CHARS else "…" + text[1 - _PATH_CHARS :])


def command(line: str, cwd: str | None) -> str:
    return markdown_code(plain_command(line, cwd), _COMMAND_CHARS)


def plain_command(line: str, cwd: str | None) -> str:
    if cwd and len(cwd) > 1:
        line = re.sub(rf"^cd ['\"]?{re.escape(cwd)}/?['\"]?\s*(?:&&|;)", "", line)
        line = re.sub(rf"(?<![\w/.]){re.escape(cwd)}/(?=[\w.])", "", line)
    if len(line) > _COMMAND_CHARS:
        line = re.sub(r"^cd \S+ && ", "… ", line)
    rows = [row.strip() for row in without_heredocs(line).replace("\\\n", " ").splitlines()]
    shown = "; ".join(row for row in rows if row and not row.startswith("#"))
    return _ELIDED_HEREDOC.sub(r"<<…\1", shown) or line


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


def shortened(text: str, limit: int) -> str:
    """Cuts text between words, and closes a code span that the cut left open."""
    line = one_line(text, limit + 1)
    if len(line) <= limit:
        return line
    head = line[: limit - 1]
    head = head.rpartition(" ")[0].rstrip(",;:") if " " in head[-20:] else head
    return f"{head}…`" if head.count("`") % 2 and "``" not in head else f"{head}…"


def _trailing_space(piece: str) -> str:
    return " " if piece.endswith(" ") and piece.strip() else ""
