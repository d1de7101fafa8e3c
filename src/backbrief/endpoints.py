"""The questions that can be put to an archive, on this machine or at BACKBRIEF_URL. A new one is a line in `READS`.

A read's function takes the archive and annotated keyword arguments. Its signature is the route's, so the API and a
local call check the same arguments and give the same JSON. No server library is imported until a local call needs it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, validate_call

from backbrief.core.storable import storable_json
from backbrief.schemas.errors import BackbriefError
from backbrief.settings import Settings


@dataclass(frozen=True)
class Read:
    path: str
    """Of its GET route. Arguments that it does not name go in the query."""
    target: str
    """A module of this package, and the function in it."""

    @property
    def function(self) -> Callable[..., Any]:
        module, _, name = self.target.partition(":")
        found: Callable[..., Any] = getattr(import_module(f"backbrief.{module}"), name)
        return found


# `:path` lets a name hold a slash, as a native id may.
READS = {
    "sessions": Read("/api/sessions", "sessions.views:sessions"),
    "card": Read("/api/sessions/{session:path}", "sessions.views:card"),
    "why": Read("/api/sessions/{session:path}/why", "sessions.views:why"),
    "events": Read("/api/sessions/{session:path}/events", "sessions.views:events"),
    "artifact": Read("/api/artifacts/{sha:path}", "sessions.views:artifact"),
    "search": Read("/api/search", "sessions.views:search"),
    "digest": Read("/api/summaries/digest", "digest.standup:digest"),
    "open": Read("/api/open-items", "digest.open_items:open_items"),
    "compare": Read("/api/compare", "usage.compare:compare"),
    "choices": Read("/api/compare/choices", "usage.compare:choices"),
    "marks": Read("/api/marks", "usage.marks:marks"),
    "usage": Read("/api/usage", "usage.report:usage"),
    "overview": Read("/api/summaries/overview", "usage.outcomes:overview"),
    "facts": Read("/api/summaries/facts", "memory.views:listed"),
    "fact": Read("/api/summaries/facts/{fact}", "memory.views:one"),
    "recall": Read("/api/recall", "memory.views:recall"),
    "live": Read("/api/live", "live.processes:list_live"),
    "status": Read("/api/status", "admin.views:status"),
    "summaries": Read("/api/summaries", "summaries.views:listed"),
    "summary": Read("/api/summaries/{summary}", "summaries.views:one"),
    "summary_context": Read("/api/summaries/{summary}/context", "summaries.views:context"),
    "browse": Read("/api/summaries/sessions", "sessions.browsing:browse"),
    "facets": Read("/api/facets", "sessions.browsing:facets"),
    "outline": Read("/api/sessions/{session:path}/outline", "sessions.browsing:outline"),
    "providers": Read("/api/providers", "admin.views:providers"),
    "evals": Read("/api/evals", "evals.views:runs"),
    "eval": Read("/api/evals/{run}", "evals.views:report"),
    "context": Read("/api/context", "digest.briefing:context"),
}


def ask(settings: Settings, name: str, /, **arguments: Any) -> Any:
    """The answer as plain JSON data. An argument that is None takes its default."""
    given = storable_json({key: value for key, value in arguments.items() if value is not None})
    if settings.archive_url is None:
        return _ask_here(settings, READS[name], given)
    from backbrief.client.remote import DeniedError, RemoteArchive

    with RemoteArchive(replace(settings, archive_token=settings.read_token or settings.archive_token)) as remote:
        try:
            return remote.get(READS[name].path, given)
        except DeniedError as error:
            raise DeniedError(f"{error} For reading, BACKBRIEF_READ_TOKEN takes its place when it is set.") from error


def _ask_here(settings: Settings, read: Read, arguments: dict[str, Any]) -> Any:
    from backbrief.context import open_archive

    function = read.function
    checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)
    try:
        answer = checked(open_archive(settings), **arguments)
    except ValidationError as error:
        if error.title != function.__name__:  # not about the arguments, so a bug
            raise
        first = error.errors()[0]
        raise BackbriefError(f"{first['loc'][0]}: {first['msg']}.") from None
    return TypeAdapter(get_type_hints(function)["return"]).dump_python(answer, mode="json", by_alias=True)
