"""Makes plain prose of what a model wrote."""

import re

from backbrief.core.text import one_line, printable

_LINE_MARK = re.compile(
    r"^[ \t]*(?:(?:#{1,6}|[-*+•>]|\d{1,2}[.)]|\[[ xX]\])[ \t]+)+|^[ \t]*(?:```|~~~)\w*[ \t]*$", re.M
)
_LINK = re.compile(r"!?\[([^\[\]]{1,200})\]\([^()\s]{1,500}\)")
# A star or an underscore that is part of a name stays: `*.py`, `__init__.py`, `**kwargs`.
_EMPHASIS = re.compile(
    r"(?<![\w*/.])(\*{1,3}|~~)(?=[^\s*./])([^*~]{1,300}?)(?<=[^\s/])\1(?![\w*/])"
    r"|(?<![\w./])(_{1,2})(?=[^\W_])([^_]{1,300} [^_]{1,300}?)\3(?!\w)"
)
_DASH = re.compile(r" ?[—―]+ ?| – | -- ")
_REFS = r"e\d{1,9}(?:(?:[,;-] ?| and |, and )e\d{1,9}){0,30}"
_REFS_IN_TEXT = re.compile(rf" ?[\[(](?:(?:refs?|see|events?):? )?({_REFS})[\])]|(?<=[\]).]) ({_REFS})$", re.I)
_REF = re.compile(r"(?:(?:ref|event)s?[ :]*)?#?e?[ -]?0*(\d{1,9})", re.I)
_RANGE = re.compile(r"(e?\d{1,9}) ?(?:-|–|\.\.|to) ?(e?\d{1,9})", re.I)
_ROUNDS = 5


def without_markdown(text: str) -> str:
    for _ in range(_ROUNDS):
        plain = _LINK.sub(r"\1", _LINE_MARK.sub("", text)).replace("`", "")
        plain = _EMPHASIS.sub(lambda found: found[2] or found[4], plain)
        if plain == text:
            break
        text = plain
    return text


def has_dash(text: str) -> bool:
    return "—" in text or "―" in text


def plain_prose(text: str) -> tuple[str, list[str]]:
    """The text on one line, and the references that stood in it."""
    line = one_line(printable(without_markdown(text)))
    refs = [ref for found in _REFS_IN_TEXT.finditer(line) for ref in re.findall(r"e\d+", found[0].lower())]
    line = _DASH.sub(_instead_of_dash, _REFS_IN_TEXT.sub("", line))
    return without_markdown(line.strip(" ,")), refs


def _instead_of_dash(found: re.Match[str]) -> str:
    before, after = found.string[found.start() - 1 : found.start()], found.string[found.end() : found.end() + 1]
    if found[0] == " -- " and re.match(r"-|\S*[/.]\w", found.string[found.end() : found.end() + 80]):
        return found[0]  # the end of a command's options
    return "-" if before.isdigit() and after.isdigit() and " " not in found[0] else ", "


def spelt_refs(refs: list[str]) -> list[str]:
    """Spells "[E17]", "17" and "e17, e18" as the ledger does. What is no reference is left for the checks."""
    found: list[str] = []
    for piece in (
        piece.strip(" [](){}<>'\"`.") for ref in refs for piece in re.split(r"[,;]|\] ?\[|(?<=\d) (?=[eE])", ref)
    ):
        ends = span.groups() if (span := _RANGE.fullmatch(piece)) else (piece,)
        found += [f"e{ref[1]}" if (ref := _REF.fullmatch(end)) else end for end in ends if end]
    return list(dict.fromkeys(found))
