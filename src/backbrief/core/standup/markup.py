"""The stand-up's two spellings. In both, a transcript's words make no link, mention or formatting."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from backbrief.core.card.wording import shortened, without_bold
from backbrief.core.text import markdown_code, markdown_text, one_line, printable

_SLACK_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Slack has no escape for its marks, so they become their lookalikes. An underscore within a word is no mark.
_SLACK_MARKS = str.maketrans({"*": "∗", "~": "∼", "`": "ˋ"})
_EDGE_UNDERSCORE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
# Slack makes a link of a bare address or domain, and can make a mention of a bare @name or #channel.
_SLACK_LINKING = re.compile(r"[@#](?=\w)|:(?=[^\s\d])|(?<=\w)\.(?=[^\W\d_])")
_MARKDOWN_LINKING = re.compile(r"(?<=[a-z]):(?=//)|(?<=\bwww)\.|@(?=\w)", re.I)
_CODE_SPAN = re.compile(r"(?<!`)`([^`]{1,200})`(?!`)")
_ZERO_WIDTH_SPACE = "\u200b"


@dataclass(frozen=True)
class Markup:
    text: Callable[[str, int | None], str]
    code: Callable[[str], str]
    bold: str
    headings: tuple[str, str]
    bullets: tuple[str, str]
    gap: tuple[str, ...]
    """What follows a heading."""

    def heading(self, level: int, title: str) -> list[str]:
        return ["", self.headings[level].format(title), *self.gap]

    def bullet(self, text: str, depth: int = 0) -> str:
        return self.bullets[depth] + text

    def prose(self, text: str, limit: int) -> str:
        """Spells a sentence, cut between words. Its code spans stay code."""
        parts = _CODE_SPAN.split(shortened(without_bold(printable(text)), limit))
        spelled = (self.code(part) if at % 2 else self._between_code(part) for at, part in enumerate(parts))
        return "".join(spelled)

    def _between_code(self, part: str) -> str:
        return " " * part.startswith(" ") + self.text(part, None) + " " * (part.endswith(" ") and not part.isspace())

    def strong(self, text: str) -> str:
        return self.bold + text + self.bold


@lru_cache(maxsize=4096)  # each way of folding spells the same texts again
def _markdown_text(text: str, limit: int | None) -> str:
    return _MARKDOWN_LINKING.sub(r"\\\g<0>", markdown_text(printable(text), limit))


def _slack_text(text: str, limit: int | None) -> str:
    line = _EDGE_UNDERSCORE.sub("ˍ", one_line(printable(text), limit).translate(_SLACK_MARKS))
    return _SLACK_LINKING.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", line).translate(_SLACK_ENTITIES)


def _slack_code(text: str) -> str:
    return f"`{_slack_text(text, None)}`"


MARKDOWN = Markup(_markdown_text, markdown_code, "**", ("# {}", "## {}"), ("- ", "  - "), ("",))
SLACK = Markup(_slack_text, _slack_code, "*", ("*{}*", "*{}*"), ("• ", "    ◦ "), ())
