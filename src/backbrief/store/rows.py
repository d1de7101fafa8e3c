"""Types and expressions that queries share."""

from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Float, Row, Select, cast, func

AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]

# Longer than any transcript is old, and short enough for Postgres to subtract from today.
_MAX_HOURS = 24 * 365 * 200


def hours_ago(hours: float) -> ColumnElement[Any]:
    return func.now() - timedelta(hours=min(hours, _MAX_HOURS))


def seconds_since(moment: ColumnElement[Any]) -> ColumnElement[float]:
    return cast(func.extract("epoch", func.now() - moment), Float)
