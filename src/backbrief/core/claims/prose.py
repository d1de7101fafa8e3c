"""Cuts Markdown into the sentences that its writer says in their own voice."""

import re
from collections.abc import Iterator
from functools import cache

from backbrief.core.text import without_ansi

_LEAD_CHARS = 120
_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}")
_BULLET = re.compile(r"(?:[-*+•▸►●·]|\d{1,3}[.)])\s+")
_HEADING = re.compile(r"#{1,6}\s+|\*\*[^*]{1,80}\*\*:?$")
_TABLE_RULE = re.compile(r"[\s|:-]+")
_STRUCK = re.compile(r"~~[^~]{1,300}~~")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\(([^()\s]{1,300})\)")
_EMPHASIS = re.compile(
    r"(?=[`*_])(?:(`[^`]{1,300}`)|\*{1,3}|(?<!\w)_{1,2}(?=[^\W_]+(?:\s|_+(?![\w.])))|(?<=[^\W_])_{1,2}(?![\w.]))"
)
# A code span or a quotation is matched whole, so that no stop inside it ends the sentence.
_SENTENCE_END = re.compile(
    r'`[^`]{1,300}`|"[^"]{1,300}"|“[^“”]{1,300}”|/\.{3}|\b(?:e\.g|i\.e|vs|etc|incl)\.'
    r"|(?P<end>(?<! )[.!?。])(?=\s|$)"
)
_INNER_STOP = re.compile(r"[.!?。]\s")
# "Verification passed:" over a list of commands says it of each.
_PASSED_LIST = re.compile(r"\bpassed:$")
_LONE_CODE = re.compile(r"`[^`]+`")
_UNTICKED = re.compile(r"\[ \]|[☐⬜⏳]")
_PAST_COLUMN = re.compile(r"\b(?:before|previous|baseline|old|was|expected|goal|target|required|criteri)", re.I)
_NOT_YET = re.compile(
    r"\b(?:next|to-?dos?|to do|plan(?:ned)?|remaining|follow-ups?\W*$|criteria|definition of done"
    r"|goals?|expected|expect"
    r"|how to|to (?:verify|test|confirm|check|reproduce|deploy|finish|run)|should|must|will|would|'ll|make sure|ensure"
    r"|^if|^once|^when|^before|before\W*$"
    r"|previously|baseline|examples?|usage|suggest\w*|recommend\w*|propos\w+|options?|need to"
    r"|prerequisites|not (?:yet )?(?:done|verified|run)|please|you can|says?|said|commit message|recent commits)\b",
    re.I,
)


def sentences(markdown: str) -> Iterator[str]:
    """Yields its sentences, list items and table rows. Leaves out code blocks, block quotes, unticked boxes, and lists
    of what is planned, wanted or past.
    """
    heading, lead, header = "", "", None
    outer_items: list[tuple[int, str]] = []
    is_not_yet = cache(_NOT_YET.search)  # one lead is asked about for each item of its list
    for line, indent, after_gap in _spoken_lines(markdown):
        if line.startswith("|"):
            cells = [_plain(cell) for cell in line.strip("|").split("|")]
            if header is None:
                header = cells
                if len(cells) == 2 and cells[1].startswith(("✅", "✓", "✔")):  # a table with no titles
                    yield ": ".join(cells)
            elif not _TABLE_RULE.fullmatch(line) and not is_not_yet(lead):
                yield _row(header, cells)
            continue
        header = None
        outer_items = [outer for outer in outer_items[-8:] if outer[0] < indent]
        if bullet := _BULLET.match(line):
            item = _plain(re.sub(r"^\[[xX]\]", "✅", line[bullet.end() :]))
            leads = [lead, *(text for _, text in outer_items)]
            if item.startswith("✅") or not any(map(is_not_yet, leads)):
                is_passed_command = _PASSED_LIST.search(leads[-1]) and _LONE_CODE.fullmatch(item)
                yield from [f"{leads[-1]} {item}"] if is_passed_command else _split(item)
            outer_items += [(indent, item[-_LEAD_CHARS:])] if item.endswith(":") else []
            continue
        text = _plain(line.lstrip("# "))
        found = list(_split(text))
        if _HEADING.match(line):
            heading = lead = text[:_LEAD_CHARS]
        elif text.endswith(":"):
            lead = found[-1][-_LEAD_CHARS:]
        elif after_gap or not lead.endswith(":"):
            lead = "" if is_not_yet(heading) else heading
        elif is_not_yet(lead):
            continue
        yield from found


def _spoken_lines(markdown: str) -> Iterator[tuple[str, int, bool]]:
    """Each with its indentation, and whether a blank line or a code block came just before it."""
    fence, after_gap, in_list = "", True, False
    for raw in without_ansi(markdown).lstrip("\ufeff").splitlines():
        line, indent = raw.strip(), len(raw) - len(raw.lstrip())
        is_item = bool(_BULLET.match(line))
        if fence:
            fence = "" if line.startswith(fence) else fence
        elif line.startswith(("```", "~~~")) and (opened := _FENCE.match(line[:200])):
            fence, after_gap = opened[0], True
        elif not line:
            after_gap = True
        elif is_item or in_list or not (after_gap and raw.startswith(("    ", "\t"))):
            if not line.startswith((">", "$ ")) and not _UNTICKED.search(line, 0, 10):
                yield line, indent, after_gap
            after_gap, in_list = False, is_item or (in_list and indent > 0)


def _plain(text: str) -> str:
    text = _STRUCK.sub("", text)
    if "](" in text:
        text = _LINK.sub(lambda link: f"{link[1]} ({link[2]})" if "/pull/" in link[2] else link[1], text)
    if "*" in text or "_" in text:
        text = _EMPHASIS.sub(lambda found: found[1] or "", text)
    return text.replace("\ufe0f", "").strip()


def _row(header: list[str], cells: list[str]) -> str:
    """Joins a row's cells, without those of a column such as "Before" or "Expected"."""
    columns = zip(header, cells, strict=False)
    return ": ".join(cell for title, cell in columns if cell and not _PAST_COLUMN.search(title))


def _split(text: str) -> Iterator[str]:
    start = 0
    for found in _SENTENCE_END.finditer(text) if _INNER_STOP.search(text) else ():
        if found["end"]:
            yield text[start : found.end()].strip()
            start = found.end()
    if rest := text[start:].strip():
        yield rest
