"""Reads what a folder's path alone tells of its repository, for when the folder is gone or on another machine.

Every path here is absolute and normalised, with forward slashes.
"""

import re

_HOME = re.compile(r"(?:[A-Z]:|/mnt/[a-z])?(?:/root|/(?:home|Users)/[^/]+)(?=/|\Z)", re.IGNORECASE)
_TOP_LEVEL = re.compile(r"(?:[A-Z]:)?/?[^/]*|/(?:private|var)/tmp", re.IGNORECASE)
# Worktrees in or beside the repository: `shop/.worktrees/x`, `shop/.claude/worktrees/x`, `shop.worktrees/x`.
_WORKTREE = re.compile(r"(?:/\.[\w-]+/worktrees|/\.worktrees|/\.conductor|(?<=[^/._-])(?:__|[._-])worktrees)/[^/]")
# Where a tool keeps the worktrees of all repositories, from the home folder down to the repository's name.
_WORKTREE_STORES = (
    r"conductor/workspaces/[^/]+",
    r"\.codex/worktrees/[^/]+/[^/]+",
    r"\.claude-worktrees/[^/]+",
    r"worktrees/[\w-]+\.(?:com|org)/[^/]+/[^/]+",  # by host and owner
    r"(?!\.claude-squad/)(?:\.[\w-]+/|emdash/|\.)?worktrees/[^/]+",  # Cursor, Superset, Windsurf and others
)
_STORE = re.compile(rf"(?P<home>{_HOME.pattern})/(?:{'|'.join(_WORKTREE_STORES)})", re.IGNORECASE)
# A drive as Windows, WSL, Cygwin and Git Bash spell it.
_DRIVE = re.compile(r"([A-Za-z]):|/(?:mnt|cygdrive)/([a-z])(?=/|\Z)|/([a-z])(?=/(?i:users)/)")
_WSL_SHARE = re.compile(r"//wsl(?:\$|\.localhost)/[^/]+(?=/)", re.IGNORECASE)


def main_folder(folder: str) -> str:
    """Returns the folder that stands for a worktree's repository. Any other folder stands for itself."""
    if store := _STORE.match(folder):
        return store[0]
    for worktree in _WORKTREE.finditer(folder):
        repository = folder[: worktree.start()]
        if repository and not _HOME.fullmatch(repository):
            return repository
    return folder


def folder_key(folder: str) -> str:
    """Spells a folder so that all its spellings and worktrees are equal. A store's worktrees are `HOME/*/NAME`."""
    if share := _WSL_SHARE.match(folder):
        folder = folder[share.end() :]
    if store := _STORE.match(folder):
        folder = f"{store['home']}/*/{last_part(store[0])}"
    folder = main_folder(folder)
    if drive := _DRIVE.match(folder):
        folder = f"{drive[drive.lastindex or 1]}:{folder[drive.end() :]}"
    return folder.casefold() if drive or folder.startswith("//") else folder


def is_shared(folder: str) -> bool:
    """Whether a folder is apt to see work on many repositories: a home, or one such as `/tmp` or `/workspace`."""
    return bool(_HOME.fullmatch(folder) or _TOP_LEVEL.fullmatch(folder))


def home_of(folder: str) -> str | None:
    return home[0] if (home := _HOME.match(folder)) else None


def parents_of(folder: str) -> list[str]:
    """Lists the folders above one, the nearest first."""
    return [folder[:index] for index in range(len(folder) - 1, 0, -1) if folder[index] == "/"]


def last_part(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]
