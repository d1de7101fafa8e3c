"""The rules by which `core.redact` finds secrets."""

from collections.abc import Callable

Redact = Callable[[str], str]
"""`Redactor.redact`, for code that is handed one and need not load the rules."""
