"""One module a subject. A router is served once it is listed here, with the scope that its routes need."""

from fastapi import APIRouter

from backbrief.schemas.api import Scope
from backbrief.web.routes import description, facts, hooks, push, reads

ROUTERS: list[tuple[APIRouter, Scope]] = [
    (description.router, Scope.READ),
    (facts.router, Scope.READ),  # before any /api/summaries/{id}, which would take `facts` for an id
    (hooks.router, Scope.PUSH),
    (push.router, Scope.PUSH),
    # Last, since its routes end in names that would swallow the routes above.
    (reads.router, Scope.READ),
]
