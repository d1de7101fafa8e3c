"""Splits a shell line into its simple commands, and works out what the line's exit says of each.

It never refuses a line: transcripts hold clipped and mistyped ones, and most of such a line can still be read.
"""

import re
from dataclasses import dataclass, field

_MAX_DEPTH = 12

_BLANK = re.compile(r"(?:[ \t\r]|\\\r?\n)*(?:#[^\n]*)?")
_REDIRECTION = re.compile(r"(\d?|&)(<<<|<<-?|>>|>&|<&|>\||>|<)(?!\()")
_OPERATOR = re.compile(r"&&|\|\||\|&?|;;?|[&\n()]")
_BARE = re.compile(r"[^\s;&|()<>'\"\\$`]+")
_IN_QUOTES = re.compile(r'[^"\\$]+')
_LITERAL = re.compile(r"'([^']*)'?|\$'((?:[^'\\]|\\.)*+)'?|(`[^`]*`?|\$\(\([^)]*\)*)", re.DOTALL)
_HEREDOC = re.compile(r"(?<!<)<<-? ?['\"\\]?([A-Za-z_]\w*)")
_OPENS_BLOCK = frozenset({"if", "for", "while", "until", "case", "select"})
_CLOSES_BLOCK = frozenset({"fi", "done", "esac"})
_INSIDE_BLOCK = frozenset({"then", "else", "elif", "do"})


@dataclass(slots=True, eq=False)
class SimpleCommand:
    """One simple command."""

    words: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    """The files that its output is redirected to."""
    heredoc: str = ""
    decides: bool = True
    """If the line exits 0, this ran and exited 0."""
    needs: "SimpleCommand | None" = None
    """The command before it in an `&&` chain: this ran only if that one passed."""
    follows: "SimpleCommand | None" = None
    """The command whose exit `$?` holds when this one starts."""
    joiner: str = ";"
    """What stands before it: `&&`, `||`, `|` or `;`."""
    piped_to: "SimpleCommand | None" = None
    in_block: bool = False
    """Inside a loop or a condition, so it may have run any number of times."""
    background: bool = False

    @property
    def is_cd(self) -> bool:
        return self.words[:1] == ["cd"]


def split_line(line: str) -> list[SimpleCommand]:
    """In the order in which they run."""
    return _Parser(line).commands(depth=0)


def without_heredocs(line: str) -> str:
    """The commands alone, for showing."""
    kept, delimiter = [], None
    for row in line.splitlines():
        if delimiter is None:
            kept.append(row)
            opening = _HEREDOC.search(row)
            delimiter = opening[1] if opening else None
        elif row.strip() == delimiter:
            kept += ["…", delimiter]
            delimiter = None
    return "\n".join(kept)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._heredocs: list[tuple[SimpleCommand, str]] = []
        self._errexit = self._pipefail = False
        self._open_blocks = 0

    def commands(self, depth: int) -> list[SimpleCommand]:
        """Reads to the end of the text, or of the bracket that was just opened."""
        steps: list[SimpleCommand] = []
        last: list[SimpleCommand] = []
        last_exits_on_failure = False
        while True:
            chain, end, exits_on_failure = self._chain(depth)
            if chain:
                chain[0].follows = steps[-1] if steps else None
                if not last_exits_on_failure:
                    _undecide(last)
                last, last_exits_on_failure = chain, exits_on_failure
                steps += chain
            if end == "&":
                for step in chain:
                    step.background, step.decides = True, False
            if not end or (end == ")" and depth):
                return steps

    def _chain(self, depth: int) -> tuple[list[SimpleCommand], str, bool]:
        """Pipelines joined by `&&` and `||`; what ended them; whether their failure ends the whole line."""
        steps: list[SimpleCommand] = []
        joiner, exits, settled = ";", False, 0
        while True:
            pipeline, end = self._pipeline(depth)
            if pipeline:
                before = steps[-1] if steps else None
                pipeline[0].joiner, pipeline[0].follows = joiner, before
                if joiner == "&&":
                    for step in pipeline:
                        step.needs = step.needs or before
                exits = joiner == "||" and pipeline[-1].words[:1] == ["exit"] and pipeline[-1].words[1:] != ["0"]
                exits = exits or (self._errexit and joiner != "||" and all(each.is_cd for each in steps))
                steps += pipeline
                if joiner == "||":
                    _undecide(pipeline if exits else steps[settled:])
                    settled = len(steps)
            if end in ("&&", "||"):
                joiner = end
            elif pipeline or end != "\n" or joiner == ";":
                return steps, end, exits

    def _pipeline(self, depth: int) -> tuple[list[SimpleCommand], str]:
        steps: list[SimpleCommand] = []
        feeding: list[SimpleCommand] = []
        while True:
            command, end = self._command(depth)
            if command and feeding:
                command[-1].joiner = "|"
                for step in feeding:
                    step.piped_to = step.piped_to or command[-1]
                    step.decides = step.decides and self._pipefail
            steps += command
            if end.startswith("|") and end != "||":
                feeding = command
            elif command or end != "\n" or not feeding:
                return steps, end

    def _command(self, depth: int) -> tuple[list[SimpleCommand], str]:
        """A simple command after any that it substitutes, or a bracketed group; and the operator that ended it."""
        step = SimpleCommand()
        inner: list[SimpleCommand] = []
        while True:
            self._take(_BLANK)
            if redirection := self._take(_REDIRECTION):
                self._redirect(step, redirection[2], inner, depth)
                continue
            operator = self._take(_OPERATOR)
            token = operator[0] if operator else "" if self._at >= len(self._text) else None
            if token is None:
                token = self._add_word(step, self._word(inner, depth))
            if token == "(":
                inner += self._group(step, depth)
            elif token is not None:
                if token == "\n":
                    self._read_heredocs()
                return self._finish(step, inner), token

    def _add_word(self, step: SimpleCommand, word: str) -> str | None:
        """Returns the bracket that a brace stands for."""
        if step.words:
            step.words.append(word)
        elif word in ("{", "}"):
            return "(" if word == "{" else ")"
        elif word in _OPENS_BLOCK or word in _CLOSES_BLOCK:
            self._open_blocks = max(0, self._open_blocks + (1 if word in _OPENS_BLOCK else -1))
            if word in ("for", "case", "select"):
                step.words.append(word)
        elif word == "!":
            step.decides = False
        elif word not in _INSIDE_BLOCK:
            step.words.append(word)
        return None

    def _group(self, step: SimpleCommand, depth: int) -> list[SimpleCommand]:
        group = self.commands(depth + 1) if depth < _MAX_DEPTH else []
        if step.words and step.words != ["time"]:  # an array, or the body of a function
            _undecide(group)
            return [] if step.words[-1].endswith("=") else group
        step.words.clear()
        return group

    def _finish(self, step: SimpleCommand, inner: list[SimpleCommand]) -> list[SimpleCommand]:
        if step.words[:1] == ["set"]:
            for word in step.words[1:]:
                if word[:1] in "-+" and "e" in word:
                    self._errexit = word[0] == "-"
            if "pipefail" in step.words:
                self._pipefail = "+o" not in step.words
        if inner and not step.words:
            for member in inner:
                member.writes += step.writes
            return inner
        step.in_block = self._open_blocks > 0
        step.decides = step.decides and not step.in_block
        return [*inner, step] if step.words or step.writes else []

    def _redirect(self, step: SimpleCommand, operator: str, inner: list[SimpleCommand], depth: int) -> None:
        self._take(_BLANK)
        target = self._word(inner, depth) if not _OPERATOR.match(self._text, self._at) else ""
        if operator in ("<<", "<<-"):
            self._heredocs.append((step, target))
        elif operator in (">", ">>", ">|") and target:
            step.writes.append(target)

    def _read_heredocs(self) -> None:
        for step, delimiter in self._heredocs:
            lines = []
            while self._at < len(self._text):
                end = self._text.find("\n", self._at)
                end = len(self._text) if end < 0 else end
                line, self._at = self._text[self._at : end], end + 1
                if line.strip() == delimiter:
                    break
                lines.append(line)
            step.heredoc = "\n".join(lines)
        self._heredocs = []

    def _word(self, inner: list[SimpleCommand], depth: int) -> str:
        parts: list[str] = []
        start, quoted = self._at, False
        while self._at < len(self._text):
            if plain := self._take(_IN_QUOTES if quoted else _BARE):
                parts.append(plain[0])
            elif (char := self._text[self._at]) == '"':
                quoted, self._at = not quoted, self._at + 1
            elif char == "\\":
                escaped, self._at = self._text[self._at + 1 : self._at + 2], self._at + 2
                parts.append("" if escaped == "\n" else char + escaped if quoted and escaped not in '"\\$' else escaped)
            elif not quoted and (literal := self._take(_LITERAL)):
                parts.append(literal[1] or literal[2] or literal[3] or "")
            elif self._text.startswith(("$(", "<(", ">("), self._at) and depth < _MAX_DEPTH:
                parts.append(self._substitution(inner, depth))
            elif char == "$" or self._at == start:
                parts.append(char)
                self._at += 1
            else:
                break
        return "".join(parts)

    def _substitution(self, inner: list[SimpleCommand], depth: int) -> str:
        self._at += 2
        steps = self.commands(depth + 1)
        if len(steps) == 1 and steps[0].words == ["cat"]:
            return steps[0].heredoc  # how agents write a commit message
        _undecide(steps)
        inner += steps
        return "$(…)"

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match


def _undecide(steps: list[SimpleCommand]) -> None:
    for step in steps:
        step.decides = False
