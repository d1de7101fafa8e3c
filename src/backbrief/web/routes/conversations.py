"""What an application's client talks to. Percent-encode a session id: it may hold any character."""

from typing import Annotated, Any, cast

from fastapi import APIRouter, BackgroundTasks, Depends, Path, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.convertors import PathConvertor, register_url_convertor

from backbrief.auth.tokens import Token
from backbrief.conversations import service
from backbrief.jobs import broker
from backbrief.schemas.conversation import (
    CONVERSATIONS_PATH,
    MAX_RUN_BYTES,
    AppendedRun,
    Context,
    ContextOptions,
    Enqueued,
    Id,
    NewRun,
    RunCount,
    SessionSummary,
    SummaryOrder,
)
from backbrief.web.access import CurrentArchive
from backbrief.web.uploads import described, small_body


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"


async def _token(request: Request) -> Token:
    token: Token = request.state.token
    return token


def _body(ending: str, model: type[NewRun | SummaryOrder]) -> dict[str, Any]:
    return described(f"{CONVERSATIONS_PATH}/{{session_id}}/{ending}", model)


register_url_convertor("anytext", _AnyText())
# An id may hold slashes, so every route with one ends in a word of its own.
_ONE = CONVERSATIONS_PATH + "/{session_id:anytext}"

App = Annotated[Token, Depends(_token)]
SessionId = Annotated[Id, Path()]

router = APIRouter(tags=["conversations"])


@router.post(f"{_ONE}/runs", openapi_extra=_body("runs", NewRun))
async def append_run(
    archive: CurrentArchive, app: App, session_id: SessionId, request: Request, afterwards: BackgroundTasks
) -> AppendedRun:
    """Stores one run's messages, less their secrets. 409 if its id has been used for other messages."""
    run = await small_body(request, NewRun, MAX_RUN_BYTES)
    afterwards.add_task(broker.publish, archive)
    return await run_in_threadpool(service.append, archive, app, session_id, run)


@router.get(f"{_ONE}/context")
def get_context(
    archive: CurrentArchive,
    app: App,
    session_id: SessionId,
    add_session_summary_to_context: bool | None = None,
    add_history_to_context: bool | None = None,
    num_history_runs: Annotated[RunCount | None, Query()] = None,
) -> Context:
    """The summary, the last runs, and every message that the summary does not cover. Empty for an unused id."""
    given = {
        "add_session_summary_to_context": add_session_summary_to_context,
        "add_history_to_context": add_history_to_context,
        "num_history_runs": num_history_runs,
    }
    asked = cast(ContextOptions, {name: value for name, value in given.items() if value is not None})
    return service.context(archive, app, session_id, asked)


@router.get(f"{_ONE}/summary")
def get_session_summary(archive: CurrentArchive, app: App, session_id: SessionId) -> SessionSummary | None:
    """The latest summary, or null."""
    return service.summary(archive, app, session_id)


@router.post(f"{_ONE}/summary", status_code=202, openapi_extra=_body("summary", SummaryOrder))
async def summarize_conversation(
    archive: CurrentArchive, app: App, session_id: SessionId, request: Request, afterwards: BackgroundTasks
) -> Enqueued:
    """Has a worker bring the summary up to date, whether or not summaries are enabled."""
    order = await small_body(request, SummaryOrder, MAX_RUN_BYTES)
    afterwards.add_task(broker.publish, archive)
    return await run_in_threadpool(service.summarize, archive, app, session_id, order.options)


@router.post(f"{CONVERSATIONS_PATH}/summaries", status_code=202)
def summarize_conversations(archive: CurrentArchive, app: App, afterwards: BackgroundTasks) -> Enqueued:
    """The same for all of the token's conversations."""
    afterwards.add_task(broker.publish, archive)
    return service.summarize_all(archive, app)
