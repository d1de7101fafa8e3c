import re
from datetime import UTC, datetime, time
from uuid import uuid4
from zoneinfo import ZoneInfo

import pytest

from backbrief.core.standup.messages import message_of
from backbrief.core.standup.schedule import WEEKDAYS, is_due
from backbrief.core.standup.told import coverage
from backbrief.schemas.standup import Digest, Paragraph, PieceOfWork, Sentence

NOW = datetime(2026, 3, 30, 9, 30, tzinfo=UTC)


def digest_of(title, count=1, **more):
    piece = PieceOfWork(
        project="shop", title=title, stage="merged", verification=None, sessions=[uuid4()], active_at=NOW
    )
    period = {"hours": 24, "since": NOW, "until": NOW, "period": "today"}
    return Digest(**period, coverage=coverage([]), sessions=[], silent_hosts=[], shipped=[piece] * count, **more)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def test_slack_gets_its_own_marks_and_the_words_as_they_were_typed():
    [block] = message_of(digest_of("Lint src/*.py & __init__.py <!channel> @here"), "slack")["blocks"]

    assert block["text"]["verbatim"] is True
    assert "*Shipped*\n" in block["text"]["text"]
    assert "• Lint `src/*.py` &amp; `__init__.py` &lt;!channel&gt; @here · " in block["text"]["text"]


def test_discord_gets_no_mention_or_link():
    message = message_of(digest_of("@everyone <@1> [x](https://a.test)"), "discord")

    assert message["allowed_mentions"] == {"parse": []}
    assert not re.search(r"(?<!\\)(?:[<@\[]|://)", message["embeds"][0]["description"])


@pytest.mark.parametrize("title", ["Mend it. " * 12, "&" * 80, "🌷" * 80])
@pytest.mark.parametrize("days", [0, 14])
def test_any_stand_up_fits_one_message(title, days):
    told = [Paragraph(day=NOW.date(), model="m", sentences=[Sentence(text=title * 8, sessions=[])])] * days
    digest = digest_of(title, 45, narrative=told)

    sections = [block["text"]["text"] for block in message_of(digest, "slack")["blocks"]]
    [embed] = message_of(digest, "discord")["embeds"]

    assert all(0 < units(each) <= 3_000 for each in sections)
    assert sum(map(units, sections)) <= 12_000
    assert units(embed["description"]) <= 4_096
    assert "0 sessions" in sections[-1]
    assert "0 sessions" in embed["description"]


@pytest.mark.parametrize(
    ("now", "last_run", "due"),
    [
        ("03-27T07:59", None, False),  # a Friday, an hour ahead of UTC
        ("03-27T08:00", None, True),
        ("03-27T15:00", "03-27T08:01", False),
        ("03-28T12:00", None, False),
        ("03-28T12:00", "03-27T08:01", False),
        ("03-28T12:00", "03-20T08:01", True),
        ("03-30T06:59", "03-27T08:01", False),  # two hours ahead, since Sunday
        ("03-30T07:00", "03-27T08:01", True),
    ],
)
def test_the_schedule_keeps_to_the_zones_clock_and_makes_up_for_a_missed_morning(now, last_run, due):
    moments = [each and datetime.fromisoformat(f"2026-{each}Z") for each in (now, last_run)]
    assert is_due(time(9), WEEKDAYS[:5], ZoneInfo("Europe/Paris"), *moments) is due
