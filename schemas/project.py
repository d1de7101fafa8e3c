"""A project, as the API and the command line show it."""

from datetime import datetime
from uuid import UUID

from pydantic import BaseModel


class ListedProject(BaseModel):
    id: UUID
    name: str
    """No other project has it."""
    remote: str | None
    folders: list[str]
    sessions: int
    """Without subagents."""
    active_at: datetime | None
