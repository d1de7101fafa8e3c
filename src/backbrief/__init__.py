"""Backbrief: what did my agents do, and is it true?"""

TYPE_CHECKING = False  # importing `typing` would slow every hook
if TYPE_CHECKING:
    from backbrief.client.conversations import AsyncClient, Client
    from backbrief.schemas.conversation import Context, Message, SessionSummary
    from backbrief.schemas.errors import BackbriefError

__all__ = ["AsyncClient", "BackbriefError", "Client", "Context", "Message", "SessionSummary"]

_HOMES = {
    **dict.fromkeys(("AsyncClient", "Client"), "backbrief.client.conversations"),
    **dict.fromkeys(("Context", "Message", "SessionSummary"), "backbrief.schemas.conversation"),
    "BackbriefError": "backbrief.schemas.errors",
}

if not TYPE_CHECKING:  # or a checker would take any name for one of ours

    def __getattr__(name: str) -> object:
        """Every command imports this package, so the client is loaded only when it is asked for."""
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
