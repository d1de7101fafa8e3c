"""Recognises the path of a file in prose, and compares paths that are written in different ways."""

import re
from pathlib import PurePosixPath

_EXTENSIONS = (
    "py|pyi|pyx|ipynb|js|jsx|mjs|cjs|ts|tsx|vue|svelte|astro|go|rs|rb|java|kt|kts|scala|swift|c|h|cc|cpp|hpp|cs|php|lua"
    "|ex|exs|hs|ml|dart|zig|r|jl|pl|sh|bash|zsh|ps1|sql|proto|graphql|tf|nix|html|css|scss|md|mdx|rst|txt|tex|json"
    "|jsonl|jsonc|yaml|yml|toml|ini|cfg|conf|xml|csv|tsv|lock|gradle|cmake|svg|png|pdf|log|service|mod|vim|pem|crt"
)
_PATH = re.compile(
    rf"[\w~./\\:@()\[\]-]*\w\.(?:{_EXTENSIONS})|[\w~.-]*/[\w./-]*\w\.[a-z]{{1,8}}"
    r"|(?:[\w~./-]*/)?(?:Makefile|Dockerfile|Procfile|Gemfile|\.gitignore|\.env(?:\.\w+)?|\.\w+rc)",
    re.IGNORECASE,
)
_NOT_A_FILE = re.compile(r"(?:node|next|vue|nuxt|three|d3|chart|express|react|nest)\.js", re.IGNORECASE)


def path_in(word: str) -> str | None:
    """Returns the file that a word names, without any line numbers."""
    path = re.sub(r"(?::\d+(?:-\d+)?){1,2}$", "", word) if len(word) < 200 else ""
    return path if _PATH.fullmatch(path) and not _NOT_A_FILE.fullmatch(path) else None


def plain_path(path: str) -> PurePosixPath:
    """Returns the path in lower case, with forward slashes."""
    return PurePosixPath(path.replace("\\", "/").removeprefix("~/").lower())


def is_same_file(one: PurePosixPath, other: PurePosixPath) -> bool:
    """Either may be the shorter: a reply says `app.py`, and a shell line is relative to where it ran."""
    pairs = zip(reversed(one.parts), reversed(other.parts), strict=False)
    return all(mine == theirs or {mine, theirs} & {"..", "..."} for mine, theirs in pairs)
