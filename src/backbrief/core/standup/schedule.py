"""When a stand-up is due."""

from collections.abc import Collection
from datetime import UTC, datetime, time, timedelta, tzinfo

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def is_due(at: time, days: Collection[str], zone: tzinfo, now: datetime, last_run: datetime | None) -> bool:
    """Whether a scheduled time has passed since the last run. Before the first run, only today's counts."""
    today = now.astimezone(zone).date()
    recent = (today - timedelta(days=back) for back in range(len(WEEKDAYS) + 1 if last_run else 1))
    moments = (datetime.combine(day, at, zone).astimezone(UTC) for day in recent if WEEKDAYS[day.weekday()] in days)
    return any(moment <= now and (last_run is None or moment > last_run) for moment in moments)
