"""Matches a key of the config's `projects` against the names of a project: its own, its remote and its folders.

A key that misses would let private text out, so one that can be read in several ways is read in all of them.
"""

import glob
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable
from fnmatch import translate
from pathlib import Path

from backbrief.core.remotes import normalised_remote

_HOME_VARIABLE = re.compile(r"\A(?:\$HOME|\$\{HOME\}|%USERPROFILE%)(?=/|\Z)", re.IGNORECASE)
_USUAL_HOME = re.compile(r"\A(?:/root|(?:[a-z]:|/mnt/[a-z]|/var)?/(?:home|users)/[^/]+)(?=/|\Z)")
_ANCHORED = re.compile(r"[/~]|[A-Za-z]:(?:/|\Z)")
_BESIDE_CONFIG = re.compile(r"\.\.?(?:/|\Z)")
_PAGE_OF_REPOSITORY = re.compile(r"(https?://[^/]+/[^/]+/.+?)/(?:-|tree|blob|pulls?|issues|commits?)(?:/|\Z)")
_WILDCARD = re.compile(r"[*?\[]")


class ProjectPattern:
    """One key. It covers what it names, and everything below that."""

    def __init__(self, key: str, config_folder: Path) -> None:
        globs = {_comparable(each).rstrip("/") for each in _readings(key, config_folder)}
        # A bracket is more often part of a folder's name than the start of a character class.
        globs |= {each.replace("[", "[[]") for each in globs}
        # `a/*` covers `a` too. What is not anchored may begin at any part of a name.
        globs = {re.sub(r"(?<=.)(?:/\*+)+\Z", "", each) for each in globs}
        whole = (f"{each}/*" if _ANCHORED.match(each or "/") else f"*/{each}/*" for each in globs)
        self._expression = re.compile("|".join(map(translate, sorted(whole))))

    def covers(self, spellings: Iterable[str]) -> bool:
        """Takes what `spellings_of` returns."""
        return any(map(self._expression.match, spellings))


def spellings_of(name: str) -> list[str]:
    """Lists the forms of a name that patterns are matched against. A folder in anyone's home is also `~/folder`."""
    name = _comparable(name)
    forms = {name, _USUAL_HOME.sub("~", name), _comparable(with_tilde(name))}
    return [f"{form}/" if _ANCHORED.match(form) else f"/{form}/" for form in forms]


def with_tilde(folder: str) -> str:
    """Writes this user's home as `~`."""
    home = os.path.expanduser("~").rstrip("/")  # noqa: PTH111 - this form never raises
    is_inside = home and f"{folder}/".casefold().startswith(f"{home}/".casefold())
    return f"~{folder[len(home) :]}" if is_inside else folder


def expand_variables(key: str) -> str:
    """Fills in the variables of a key. `$HOME` becomes `~`, so that it too means the home on any machine."""
    return os.path.expandvars(_HOME_VARIABLE.sub("~", key.strip().replace("\\", "/")))


def _readings(key: str, config_folder: Path) -> list[str]:
    text = expand_variables(key).removeprefix("file://")
    if _BESIDE_CONFIG.match(text):
        text = posixpath.join(config_folder.as_posix(), text)
    if _ANCHORED.match(text):
        return _folders(posixpath.normpath(text))
    if page := _PAGE_OF_REPOSITORY.match(text):
        text = page[1]
    # A whole host, such as `https://gitlab.acme.dev`, is no remote until it has a path.
    remotes = map(normalised_remote, (text, f"{text}/*", f"https://{text}"))
    return [text, text.rstrip("/").removesuffix(".git"), *filter(None, remotes)]


def _folders(pattern: str) -> list[str]:
    """Lists a folder's pattern as written, and with the symbolic links in it followed: a harness records either."""
    here = os.path.expanduser(pattern)  # noqa: PTH111 - a glob is no path
    if not here.startswith("/") or here.startswith("//"):  # another system's, or a network share
        return [pattern]
    matches = [*glob.glob(here), *glob.glob(here.replace("[", "[[]"))] if _WILDCARD.search(here) else []  # noqa: PTH207
    links = [real for each in matches if (real := os.path.realpath(each)) != each]
    return [pattern, here, os.path.realpath(here), *links]


def _comparable(text: str) -> str:
    """Evens out letter case, separators, and an accent that a file system spells as a character of its own."""
    return unicodedata.normalize("NFC", text).replace("\\", "/").casefold()
