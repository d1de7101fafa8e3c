"""Writes a digest as the body of one webhook call. One, so that a stand-up is never half delivered."""

from typing import Any

from backbrief.core.standup.markup import MARKDOWN, SLACK_VERBATIM
from backbrief.core.standup.render import text_within, utf16_length
from backbrief.schemas.standup import Digest, WebhookFormat

_SLACK_SECTION_CHARS = 3_000
# Slack states no limit for all of a message's blocks, and is known to refuse some 13,000 characters.
_SLACK_CHARS = 12_000
_DISCORD_EMBED_CHARS = 4_096
_JSON_CHARS = 40_000


def message_of(digest: Digest, form: WebhookFormat) -> dict[str, Any]:
    if form == "slack":
        sections = _in_sections(text_within(digest, SLACK_VERBATIM, _SLACK_CHARS, _SLACK_SECTION_CHARS))
        # With `verbatim`, Slack makes no link or mention of a bare address or name.
        blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": each, "verbatim": True}} for each in sections]
        return {"text": f"Stand-up: {digest.period}", "blocks": blocks, "unfurl_links": False, "unfurl_media": False}
    if form == "discord":
        # An embed holds twice as much as a message's own text.
        text = text_within(digest, MARKDOWN, _DISCORD_EMBED_CHARS)
        return {"embeds": [{"description": text}], "allowed_mentions": {"parse": []}}
    period = digest.model_dump(mode="json", include={"since", "until", "period"})
    return {"text": text_within(digest, MARKDOWN, _JSON_CHARS), **period}


def _in_sections(text: str) -> list[str]:
    """Packs whole lines, so that no bold or code span is cut in two."""
    sections = [""]
    for line in text.splitlines(keepends=True):
        if utf16_length(sections[-1] + line.rstrip()) > _SLACK_SECTION_CHARS:
            sections.append("")
        sections[-1] += line
    return [each.strip("\n") for each in sections if each.strip()]
