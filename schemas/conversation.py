"""An application's conversations, as they travel between the client and `/api/conversations`."""

from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, Self
from uuid import UUID

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, with_config
from typing_extensions import TypedDict  # before Python 3.12, pydantic takes no other

CONVERSATIONS_PATH = "/api/conversations"
MAX_ID_CHARS = 500
MAX_RUN_BYTES = 16 << 20
MAX_RUN_MESSAGES = 1_000
MAX_RUN_VALUES = 100_000
MAX_DEPTH = 50

Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARS)]
RunCount = Annotated[int, Field(ge=0, le=1_000_000)]
SummaryFormat = Literal["conversation", "custom"]

_KEEP_OTHER_FIELDS = ConfigDict(extra="allow")


@with_config(_KEEP_OTHER_FIELDS)
class Part(TypedDict):
    type: str
    text: NotRequired[str | None]


@with_config(_KEEP_OTHER_FIELDS)
class Function(TypedDict):
    name: str
    arguments: NotRequired[str | dict[str, Any] | None]


@with_config(_KEEP_OTHER_FIELDS)
class ToolCall(TypedDict):
    id: NotRequired[str | None]
    type: NotRequired[str | None]
    function: NotRequired[Function | None]


@with_config(_KEEP_OTHER_FIELDS)
class Message(TypedDict):
    """A chat message. Fields that are not named here are kept too."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: NotRequired[str | list[Part] | None]
    name: NotRequired[str | None]
    tool_calls: NotRequired[list[ToolCall] | None]
    tool_call_id: NotRequired[str | None]


@with_config(ConfigDict(extra="forbid"))
class ContextOptions(TypedDict, total=False):
    add_session_summary_to_context: bool | None
    add_history_to_context: bool
    num_history_runs: RunCount


@with_config(ConfigDict(extra="forbid"))
class Options(ContextOptions, total=False):
    """A conversation keeps each until it is given again."""

    enable_session_summaries: bool
    summary_every_runs: Annotated[RunCount, Field(ge=1)]
    summary_chain: Id | None
    summary_prompt: str | None
    summary_format: SummaryFormat


DEFAULT_OPTIONS: Options = {
    "enable_session_summaries": False,
    "add_session_summary_to_context": None,
    "add_history_to_context": False,
    "num_history_runs": 3,
    "summary_every_runs": 1,
    "summary_chain": None,
    "summary_prompt": None,
    "summary_format": "conversation",
}


def _within_limits(messages: list[Message]) -> list[Message]:
    level: list[Any] = list(messages)
    count = 0
    for _ in range(MAX_DEPTH):
        if (count := count + len(level)) > MAX_RUN_VALUES:
            raise ValueError(f"a run may hold {MAX_RUN_VALUES:,} JSON values. Send the rest as another run")
        nested = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [value for values in nested for value in values]):
            return messages
    raise ValueError(f"a message may be nested {MAX_DEPTH} deep")


class _Request(BaseModel):
    """A misspelt option is refused, and so is any attempt to give a provider's address or command."""

    model_config = ConfigDict(extra="forbid")


class NewRun(_Request):
    run_id: Id
    """Sending the same run under the same id again changes nothing."""
    messages: Annotated[list[Message], Field(min_length=1, max_length=MAX_RUN_MESSAGES), AfterValidator(_within_limits)]
    agent: Id | None = None
    """Names the assistant messages that have no name."""
    options: Options = {}


class SummaryOrder(_Request):
    options: Options = {}


class AppendedRun(BaseModel):
    run_id: str
    number: int
    """Its place in the conversation, from 1."""
    created: bool
    """False if an earlier attempt had stored it."""
    archive_id: UUID
    """The conversation's id as a session of the archive, which `backbrief forget` and the like take."""


class Enqueued(BaseModel):
    enqueued: int
    """Conversations that a worker will now bring up to date. Those that already are do not count."""


class SessionSummary(BaseModel):
    summary: str
    """The running text. In the `custom` format, the answer to the prompt."""
    topics: list[str] = []
    decisions: list[str] = []
    action_items: list[str] = []
    context: list[str] = []
    open_questions: list[str] = []
    key_points: list[str] = []
    """The one list of the `custom` format."""
    format: SummaryFormat
    runs_covered: int
    model: str
    updated_at: datetime


class Context(BaseModel):
    messages: list[Message]
    runs: int
    runs_covered: int
    """By the summary that is among `messages`, so 0 if none is."""

    @classmethod
    def empty(cls) -> Self:
        return cls(messages=[], runs=0, runs_covered=0)
