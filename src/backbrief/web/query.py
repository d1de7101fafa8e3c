"""Refuses a query parameter that its route does not take. Ignored, it would pass for a filter that had been applied."""

from fastapi import HTTPException, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query


async def refuse_unknown_parameters(request: Request) -> None:
    if not request.query_params:
        return
    declared = get_flat_params(request.scope["route"].dependant)
    known = [each.alias for each in declared if isinstance(each.field_info, Query)]
    if unknown := [name for name in request.query_params if name not in known]:
        takes = ", ".join(known) or "none"
        raise HTTPException(400, f"Unknown query parameter: {unknown[0][:100]}. This route takes {takes}.")
