"""Words how many sessions each project rule covers, for `status`, `up` and `summarize --estimate`."""

from backbrief.core.text import counted
from backbrief.schemas.views import RuleCoverage


def describe_coverage(rule: RuleCoverage) -> str:
    effect = "exclude" if rule.exclude else "localOnly" if rule.local_only else "no effect"
    covers = counted(rule.sessions, "session") if rule.sessions else "no session so far. Is it spelled as you meant?"
    return f"{rule.rule} ({effect}) covers {covers}"
