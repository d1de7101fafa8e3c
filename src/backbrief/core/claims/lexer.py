"""Turns a sentence into words, each knowing whether it names a check or a file.

The rules that read them look only a bounded way to either side, which keeps the finder linear.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from backbrief.core.claims.idioms import plainly
from backbrief.schemas.card import ClaimKind

REACH = 40
"""The furthest, in words, that any rule looks."""
_LONGEST_COMMON_WORD = 16


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_TOOLS = {
    ClaimKind.TESTS: word_set("pytest unittest jest vitest mocha rspec phpunit ctest nextest playwright cypress tox"),
    ClaimKind.LINT: word_set(
        "ruff eslint flake8 pylint clippy rubocop golangci-lint biome shellcheck stylelint oxlint swiftlint vet"
    ),
    ClaimKind.TYPES: word_set("mypy pyright basedpyright ty tsc vue-tsc"),
}
_NOUNS = {
    ClaimKind.TESTS: word_set("test tests testing spec specs suite suites testsuite testcases doctests e2e unittests"),
    ClaimKind.LINT: word_set("lint lints linter linters linting"),
    ClaimKind.TYPES: word_set("types typecheck typechecks typechecking typechecker typing typescript ts"),
    ClaimKind.BUILD: word_set("build builds rebuild compilation compile"),
}
_CHECK_OF = {word: kind for table in (_TOOLS, _NOUNS) for kind, words in table.items() for word in words}
CHECK_WORDS = frozenset(_CHECK_OF) | {"<command>"}
"""A token that names a check has one of these words."""
TOOL_NAMES = frozenset().union(*_TOOLS.values())
_RUNNERS = "npm|pnpm|yarn|bun|npx|cargo|go|make|mvn|gradle|gradlew|dotnet|deno|mix|swift"
_LAUNCHERS = word_set(f"{_RUNNERS.replace('|', ' ')} python python3 uv poetry bundle node just rake docker vite next")

_PIECE = re.compile(
    # Most of a sentence is spaces and plain words, which need not be held against all the rest.
    rf"(?=\S)(?:(?P<plain>(?!(?:{_RUNNERS}|type|pull|merge|test) )[a-z]+(?= ))"
    r"|(?P<code>`[^`]{1,300}`)"
    r"""|(?P<quote>"[^"]{1,300}"|“[^“”]{1,300}”|(?<!\w)['‘][^'‘’]{3,200}['’](?!\w))"""
    r"|(?P<url>https?://[^\s)>]+)"
    r"|(?P<ratio>\d[\d,]{0,8}(?: ?/ ?| (?:out )?of (?:the )?)\d(?:,?\d){0,8}(?![\w/]))"
    rf"|(?P<command>(?:{_RUNNERS}) (?:run )?(?:test|lint|build|typecheck|clippy|vet)\b)"
    r"|(?P<phrase>type[- ]check(?:s|ing|er|ed)?\b|(?:pull|merge)[- ]requests?\b|test[- ](?:suite|case)s?\b)"
    r"|(?P<word>\d{1,3}(?:,\d{3}){1,3}\b|(?:~?/|\.{1,2}/?|[#@])?\w+(?:(?:[.'’-]|/\.?)\w+)*%?)"
    r"|(?P<flag>(?<= )(?:--?[a-z][\w=-]*|\.(?:/\.{3})?(?= )))"
    r"|(?P<mark>->|=>|--|\S))",
    re.I,
)
_EXTENSIONS = (
    "py|pyi|pyx|ipynb|js|jsx|mjs|cjs|ts|tsx|vue|svelte|astro|go|rs|rb|java|kt|kts|scala|swift|c|h|cc|cpp|hpp|cs|php|lua"
    "|ex|exs|hs|ml|dart|zig|r|jl|pl|sh|bash|zsh|ps1|sql|proto|graphql|tf|nix|html|css|scss|md|mdx|rst|txt|tex|json"
    "|jsonl|jsonc|yaml|yml|toml|ini|cfg|conf|xml|csv|tsv|lock|gradle|cmake|svg|png|pdf|log|service|mod|vim|pem|crt"
)
_PATH = re.compile(
    rf"[\w~./\\:@()\[\]-]*\w\.(?:{_EXTENSIONS})|[\w~.-]*/[\w./-]*\w\.[a-z]{{1,8}}"
    r"|(?:[\w~./-]*/)?(?:Makefile|Dockerfile|Procfile|Gemfile|\.gitignore|\.env(?:\.\w+)?|\.\w+rc)",
    re.I,
)
_NOT_A_FILE = word_set("node.js next.js vue.js nuxt.js three.js d3.js chart.js express.js react.js nest.js")
_SAME_AS = {"—": "--", "–": "--", "-": "--", "->": "→", "=>": "→", "&": "and", "+": "and", "zero": "0"}
_SAME_AS |= dict.fromkeys("✅✓✔☑🟢√", "✅") | dict.fromkeys("❌✗✘✖🔴⛔🚫", "❌")
_NUMBERS = "two three four five six seven eight nine ten eleven twelve"
_SAME_AS |= {word: str(value) for value, word in enumerate(_NUMBERS.split(), 2)}


@dataclass(frozen=True, slots=True)
class Lexeme:
    word: str
    """In lower case. Code, quotations and addresses become `<code>`, `<quote>`, `<url>` and `<path>`."""
    raw: str = ""
    check: ClaimKind | None = None

    @property
    def number(self) -> int | None:
        return int(self.word) if self.word.isdecimal() and len(self.word) < 10 else None

    @property
    def ratio(self) -> tuple[int, int] | None:
        if self.word != "<ratio>":
            return None
        part, whole = re.findall(r"\d+", self.raw.replace(",", ""))
        return int(part), int(whole)


class Lexemes:
    """A sentence's words. Past either end there is only the empty word, so no rule has to mind the bounds."""

    def __init__(self, sentence: str) -> None:
        self._tokens = [token for piece in _PIECE.finditer(plainly(sentence)) for token in _read(piece)]
        self._words = [token.word for token in self._tokens]
        self._count = len(self._words)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: int) -> Lexeme:
        return self._tokens[at] if 0 <= at < self._count else _NOTHING

    def word(self, at: int) -> str:
        return self._words[at] if 0 <= at < self._count else ""

    def places(self, words: frozenset[str]) -> list[int]:
        """Where any of `words` stands."""
        if words.isdisjoint(self._words):
            return []
        return [at for at, word in enumerate(self._words) if word in words]

    def words(self, start: int, end: int) -> list[str]:
        return self._words[max(start, 0) : max(end, 0)]

    def phrase(self, start: int, end: int) -> str:
        return " ".join(self.words(start, end))

    def skip(self, at: int, words: frozenset[str], step: int = 1) -> int:
        """The first position from `at` whose word is none of `words`."""
        for _ in range(REACH):
            if self.word(at) not in words:
                break
            at += step
        return at


_NOTHING = Lexeme("")


def is_symbol(word: str) -> bool:
    return len(word) == 1 and not word.isalnum()


def path_in(text: str) -> str | None:
    path = re.sub(r"(?::\d+(?:-\d+)?){1,2}$", "", text) if len(text) < 200 else ""
    return path if _PATH.fullmatch(path) and path.lower() not in _NOT_A_FILE else None


def _read(piece: re.Match[str]) -> Sequence[Lexeme]:
    raw, form = piece[0], piece.lastgroup
    return _read_word(raw, form) if len(raw) < _LONGEST_COMMON_WORD else _read_piece(raw, form)


def _read_piece(raw: str, form: str | None) -> Sequence[Lexeme]:
    if form == "code" or form == "command":
        return _read_code(raw.strip("` "))
    if form == "flag":
        return []
    if form in ("quote", "url", "ratio"):
        return [
            Lexeme("<path>", path) if form == "quote" and (path := path_in(raw[1:-1])) else Lexeme(f"<{form}>", raw)
        ]
    word = raw.lower().replace("’", "'")
    if form == "phrase":
        word = "pr" if "request" in word else "tests" if "case" in word else re.sub("^test.|[- ]", "", word)
    elif form in ("word", "plain") and ("." in raw or word.endswith("file")) and path_in(raw):
        return [Lexeme("<path>", raw)]
    elif "/" in word and all(part in _CHECK_OF for part in word.split("/")):
        return [Lexeme(part, part, _CHECK_OF[part]) for part in word.split("/")]
    if word.endswith("n't") or word == "cannot":
        return [Lexeme({"won't": "will", "can't": "can", "cannot": "can"}.get(word, word[:-3])), Lexeme("not")]
    stem, _, ending = word.partition("'")
    if ending in ("ve", "ll", "d", "re", "m") or (ending == "s" and stem != "let"):
        return [
            Lexeme(stem, raw, _CHECK_OF.get(stem)),
            Lexeme({"ve": "have", "ll": "will", "d": "would"}.get(ending, "is")),
        ]
    word = _SAME_AS.get(word, word.replace(",", "") or word)
    return [Lexeme(word, raw, _CHECK_OF.get(word))]


_read_word = lru_cache(maxsize=4096)(_read_piece)


def _read_code(code: str) -> list[Lexeme]:
    if re.match(r"\d+ (?:passed|passing|failed)\b", code):
        return [token for piece in _PIECE.finditer(code) for token in _read(piece)]
    if path := path_in(code):
        return [Lexeme("<path>", path)]
    if delivery := re.match(r"git (push|commit)\b", code):
        return [Lexeme(delivery[1], code)]
    return [check for command in code.split("&&") if (check := _read_command(command))] or [Lexeme("<code>", code)]


def _read_command(command: str) -> Lexeme | None:
    spelt = re.sub(r"type-check|check-types|cargo check", "typecheck", command.lower())
    parts = [part.rsplit("/", 1)[-1].split(":")[0] for part in spelt.split()[:8] if "=" not in part]
    if parts and (parts[0] in _LAUNCHERS or parts[0] in TOOL_NAMES or (parts[0] in _CHECK_OF and "/" not in command)):
        for name in sorted(parts, key=lambda part: part not in TOOL_NAMES):
            if name in _CHECK_OF:
                return Lexeme(name if name in TOOL_NAMES else "<command>", command.strip(), _CHECK_OF[name])
    return None
