"""Estimates of tokens. Each model has its own tokenizer, so no count here is exact."""

from math import ceil

BYTES_PER_TOKEN = 3
"""English prose has about four. Ids, paths and other scripts have fewer, and a budget should err on the safe side."""


def tokens_in(text: str) -> int:
    """Estimates the tokens in `text`."""
    return tokens_for(len(text.encode()))


def tokens_for(utf8_bytes: int) -> int:
    """Estimates the tokens in a text of this size."""
    return ceil(utf8_bytes / BYTES_PER_TOKEN)
