"""Serves each of `READS` as a GET route."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query

from backbrief.services.reads import READS, Read
from backbrief.web.access import CurrentArchive


def _endpoint(read: Read) -> Callable[..., Any]:
    """The read's own function, with a signature that tells FastAPI where each argument comes from."""
    function = read.function
    signature = inspect.signature(function, eval_str=True)
    archive, *arguments = signature.parameters.values()

    def endpoint(**given: Any) -> Any:
        return function(**given)

    def placed(argument: inspect.Parameter) -> inspect.Parameter:
        place = Path() if f"{{{argument.name}}}" in read.path.replace(":path", "") else Query()
        return argument.replace(annotation=Annotated[argument.annotation, place])

    parameters = [archive.replace(annotation=CurrentArchive), *map(placed, arguments)]
    endpoint.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return endpoint


router = APIRouter(tags=["read"])

# The first route that fits is taken, so `/api/summaries/digest` must come before `/api/summaries/{summary}`.
for _name, _read in sorted(READS.items(), key=lambda item: ("{" in item[1].path, -item[1].path.count("/"))):
    router.get(_read.path, name=_name, description=inspect.getdoc(_read.function))(_endpoint(_read))
