"""Where a session's checks and deliveries stood when it ended."""

from collections.abc import Iterable

from backbrief.schemas.card import Card, CardAlerts
from backbrief.schemas.evidence import Check, Observed, Ran

ALARMING_FAILURES = 3
"""A session that closes on this many failed tool results in a row needs a look."""

_WENT_WRONG = (Observed.FAILED, Observed.REFUSED)


def last_runs(checks: Iterable[Check]) -> list[Check]:
    """Returns the latest run of each distinct check. A run of the whole suite answers for earlier runs of its parts."""
    latest: dict[tuple[object, ...], dict[tuple[str, ...], Check]] = {}
    for check in checks:
        parts = latest.setdefault((check.kind, check.runner), {})
        if not check.targets and check.status is not Observed.UNKNOWN:
            parts.clear()
        parts[check.targets] = check
    return sorted((check for parts in latest.values() for check in parts.values()), key=lambda check: check.order)


def left_failing(card: Card | CardAlerts) -> list[Ran]:
    """Returns, for each kind of check and of delivery, the last failure that nothing later answers."""
    last: dict[str, Ran] = {}
    rerun = {check.command: check.refs for check in card.checks}
    for check in last_runs(card.checks):
        if check.status is Observed.PASSED and not check.targets:
            last.pop(check.kind, None)
        elif check.status in _WENT_WRONG and not check.ad_hoc and rerun[check.command] == check.refs:
            last[check.kind] = check
    last |= {delivery.kind: delivery for delivery in card.deliveries}
    return [item for item in last.values() if item.status in _WENT_WRONG and not item.rewound]
