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
    """The POSIX shell line that resumes a session, or None if there is none or its id cannot be quoted safely."""
    if harness not in _COMMANDS or not _is_quotable(native_id):
        return None
    command = _COMMANDS[harness] + shlex.quote(native_id)
    return f"cd {shlex.quote(cwd)} && {command}" if cwd and _is_quotable(cwd) else command


def _is_quotable(word: str) -> bool:
    """Whether a quoted word stays one plain argument, also in fish, where a backslash can undo a quote."""
    return word.isprintable() and not word.startswith("-") and "\\'" not in f"{word}'"
