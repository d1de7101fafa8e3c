"""Tells a spent allowance from any other fault of a model's provider, where a harness keeps only the error's text."""

import re

from backbrief.schemas.event import Notice

_USAGE_LIMIT = re.compile(
    r"usage.limit|rate.?limit|quota|resource.exhausted|credit balance|insufficient (credits|funds)|\b(402|429)\b",
    re.IGNORECASE,
)


def error_notice(text: str) -> Notice:
    return Notice.USAGE_LIMIT if _USAGE_LIMIT.search(text) else Notice.API_ERROR
