"""Gives a model one name, however a cloud, a router or a release date spells it."""

import re
from functools import lru_cache

# As in `global.anthropic.claude-opus-4-5-20251101-v1:0`, alone or at the end of an ARN.
_BEDROCK = re.compile(r"(?:^|/)((?:[a-z-]{2,10}\.)?anthropic\.(claude-[\w.-]{1,80}?)(?:-v\d(?::\w{1,5}){0,2})?)$")
_MAKER = re.compile(r"^(?:[\w-]{1,40}/)?(?:anthropic|openai|google)/(?=claude-|gpt-\d|gemini-|o\d)")
_DATE = re.compile(r"[-@]20\d\d-?[01]\d-?[0-3]\d$")
# From Claude 4 on the family comes first, but routers keep the older order, and put a dot in the version.
_CLAUDE = re.compile(r"^claude-(?:([a-z]+)-([4-9](?:[.-]\d)?)|([4-9](?:[.-]\d)?)-([a-z]+))(?![\w.])")


def bedrock_id(model: str) -> str | None:
    """Returns the id under which Amazon Bedrock sells a model, if that is how it is named."""
    found = _BEDROCK.search(without_context_size(model))
    return found[1] if found else None


def without_context_size(model: str) -> str:
    """Drops the `[1m]` by which Claude Code asks for a larger context."""
    return model.partition("[")[0].strip() or model


@lru_cache(maxsize=4096)
def plain_name(model: str) -> str:
    """Returns the maker's own name for a model, without its date."""
    name = without_context_size(model)
    if bedrock := _BEDROCK.search(name):
        name = bedrock[2]
    name = _DATE.sub("", _MAKER.sub("", name)) or name
    return _CLAUDE.sub(lambda found: f"claude-{found[1] or found[4]}-{(found[2] or found[3]).replace('.', '-')}", name)
