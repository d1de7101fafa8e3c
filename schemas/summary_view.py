"""A summary as an agent loads it. The JSON's names are in camel case."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from backbrief.schemas.event import Operation


class _Camel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)


class FileTouched(_Camel):
    path: str
    operation: Operation
    changes: str


class CodingSections(_Camel):
    objective: str
    progress: list[str]
    files_touched: list[FileTouched]
    current_state: str
    critical_details: list[str]


class ConversationSections(_Camel):
    topics: list[str]
    decisions: list[str]
    action_items: list[str]
    context: list[str]
    open_questions: list[str]


class CustomSections(_Camel):
    prompt: str
    content: str
    key_points: list[str]


Sections = CodingSections | ConversationSections | CustomSections


class _Measured(_Camel):
    id: UUID
    summary_type: Literal["coding_session", "conversation", "custom"]
    original_token_count: int
    compressed_token_count: int
    compression_ratio: float
    model: str
    created_at: datetime


class WholeSummary(_Measured):
    sections: Sections
    content: str
    """Markdown for a model's context. It names the session, and each item cites its events."""
    original_memory_ids: list[str]
    """The source events, such as `e17`."""


class ListedSummary(_Measured):
    session_id: UUID
    project: str | None
    source_event_count: int
    headline: str


class SummaryContext(_Camel):
    id: UUID
    markdown: str
