"""Cuts Markdown into the sentences that its writer says in their own voice."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}")
_BULLET = re.compile(r"(?:[-*+•▸►●·]|\d{1,3}[.)])\s+")
_HEADING = re.compile(r"#{1,6}\s+|\*\*[^*]{1,80}\*\*:?$")
_TABLE_RULE = re.compile(r"[\s|:-]+")
_STRUCK = re.compile(r"~~[^~]{1,300}~~")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\(([^()\s]{1,300})\)")
_EMPHASIS = re.compile(r"(`[^`]{1,300}`)|\*{1,3}|(?<!\w)_{1,2}(?=[^\W_]+(?:\s|_+(?![\w.])))|(?<=[^\W_])_{1,2}(?![\w.])")
# A code span or a quotation is matched whole, so that no stop inside it ends the sentence.
_SENTENCE_END = re.compile(
    r'`[^`]{1,300}`|"[^"]{1,300}"|“[^“”]{1,300}”|\b(?:e\.g|i\.e|vs|etc|incl)\.|(?P<end>[.!?。])(?=\s|$)'
)
_PAST_COLUMN = re.compile(r"\b(?:before|previous|baseline|old|was|expected|goal|target|required|criteri)", re.I)
_NOT_YET = re.compile(
    r"\b(?:next|to-?dos?|to do|plan(?:ned)?|remaining|follow-ups?|criteria|definition of done|goals?|expected|expect"
    r"|how to|to (?:verify|test|confirm|check|reproduce|deploy|finish|run)|should|must|will|would|'ll|make sure|ensure"
    r"|if|once|when|before|previously|baseline|examples?|usage|suggest\w*|recommend\w*|propos\w+|options?|need to"
    r"|prerequisites|not (?:yet )?(?:done|verified|run)|please|you can|says?|said|commit message|recent commits)\b",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    lead: str = ""
    """For the first sentence of a list item or a table row: the heading or the line that introduces it."""


def sentences(markdown: str) -> Iterator[Sentence]:
    """Leaves out code blocks, block quotes, unticked boxes, and lists of what is planned, wanted or past."""
    heading, lead, header = "", "", None
    for line in _spoken_lines(markdown):
        if line.startswith("|"):
            cells = [_plain(cell) for cell in line.strip("|").split("|")]
            if header is None:
                header = cells
            elif not _TABLE_RULE.fullmatch(line):
                yield from (Sentence(text, f"{lead} {' '.join(header)[:80]}") for text in _row(header, cells))
            continue
        header = None
        if bullet := _BULLET.match(line):
            item = line[bullet.end() :]
            if not _NOT_YET.search(lead):
                yield from _split(_plain(re.sub(r"^\[[xX]\]", "✅", item)), lead)
            continue
        text = _plain(line.lstrip("# "))
        found = list(_split(text, ""))
        if _HEADING.match(line):
            heading = lead = text[:120]
        elif text.endswith(":"):
            lead = found[-1].text[-120:]
        elif len(text) > 60 or text.endswith("."):
            lead = heading = "" if _NOT_YET.search(heading) else heading
        elif _NOT_YET.search(lead):
            continue
        yield from found


def _spoken_lines(markdown: str) -> Iterator[str]:
    fence, after_blank, in_list = "", True, False
    for raw in markdown.lstrip("\ufeff").splitlines():
        line = raw.strip()
        if fence:
            fence = "" if line.startswith(fence) else fence
        elif line.startswith(("```", "~~~")) and (opened := _FENCE.match(line[:200])):
            fence = opened[0]
        elif not line:
            after_blank = True
        elif not (after_blank and not in_list and raw.startswith(("    ", "\t"))):
            after_blank, in_list = False, bool(_BULLET.match(line)) or (in_list and raw[0].isspace())
            if not line.startswith((">", "$ ")) and not re.search(r"\[ \]|[☐⬜⏳]", line[:10]):
                yield line


def _plain(text: str) -> str:
    text = _LINK.sub(lambda link: f"{link[1]} ({link[2]})" if "/pull/" in link[2] else link[1], _STRUCK.sub("", text))
    return _EMPHASIS.sub(lambda found: found[1] or "", text).replace("\ufe0f", "").strip()


def _row(header: list[str], cells: list[str]) -> Iterator[str]:
    """A table names its checks either down the first column or along the top."""
    columns = [(title, cell) for title, cell in zip(header, cells, strict=False) if not _PAST_COLUMN.search(title)]
    counted = [
        f"{cell} {title}" if cell.isdigit() and re.fullmatch("(?i)passed|failed|errors", title) else cell
        for title, cell in columns
    ]
    yield ": ".join(cell for cell in counted if cell)
    if len(header) > 1 and re.search(r"(?i)\b(?:tests|lint|types|build)\b", " ".join(header[:8])[:300]):
        yield from (f"{title[:40]}: {cell}" for title, cell in columns)


def _split(text: str, lead: str) -> Iterator[Sentence]:
    start = 0
    for found in _SENTENCE_END.finditer(text):
        if found["end"]:
            yield Sentence(text[start : found.end()].strip(), "" if start else lead)
            start = found.end()
    if rest := text[start:].strip():
        yield Sentence(rest, "" if start else lead)
