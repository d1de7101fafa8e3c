"""One module a subject. A router is served once it is listed here, with the scope that its routes need."""

from fastapi import APIRouter

from backbrief.schemas.api import Scope
from backbrief.web.routes import description, hooks, push

ROUTERS: list[tuple[APIRouter, Scope]] = [
    (description.router, Scope.READ),
    (hooks.router, Scope.PUSH),
    (push.router, Scope.PUSH),
]
