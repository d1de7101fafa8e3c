"""The command with which each harness takes a session up again."""

import shlex

_COMMANDS = {
    "amp": "amp threads continue ",
    "claude-code": "claude --resume ",
    "codex": "codex resume ",
    "copilot-cli": "copilot --resume=",
    "gemini-cli": "gemini --resume ",
    "hermes": "hermes --resume ",
    "kimi": "kimi --session ",
    "opencode": "opencode --session ",
    "pi": "pi --session ",
}


def resume_command(harness: str, native_id: str, cwd: str | None) -> str | None:
    """For a POSIX shell. The id and the folder come from a transcript, so neither may become an option or a command."""
    if harness not in _COMMANDS or not _is_quotable(native_id):
        return None
    command = _COMMANDS[harness] + shlex.quote(native_id)
    return f"cd {shlex.quote(cwd)} && {command}" if cwd and _is_quotable(cwd) else command


def _is_quotable(word: str) -> bool:
    """fish, unlike other shells, lets a backslash undo the quote that follows it."""
    return word.isprintable() and not word.startswith("-") and "\\'" not in f"{word}'"
