"""`backbrief status`."""

from typing import Any

import click

from backbrief.cli.connect import is_remote
from backbrief.cli.fleet.coverage import describe_coverage
from backbrief.cli.output import (
    json_option,
    local_time,
    passed_over_text,
    say,
    say_json,
    say_table,
    settings_with_notice,
    warn,
)
from backbrief.core.text import counted
from backbrief.endpoints import ask
from backbrief.schemas.views import RuleCoverage
from backbrief.settings import Settings

_FILES_SHOWN = 5


@click.command()
@json_option
@click.pass_context
def status(context: click.Context, as_json: bool) -> None:
    """Show whether the fleet is getting its work done. Exits 1 when it is not."""
    settings = settings_with_notice(or_last_good=True)
    if is_remote(settings):
        _warn_of_own_rules(settings)
    report = ask(settings, "status")
    if as_json:
        say_json(report)
    else:
        say("Healthy." if report["healthy"] else "Unhealthy:")
        for problem in report["problems"]:
            say(f"  - {problem}")
        if report["spend"]:
            _print_queues(report)
            _print_details(report)
    context.exit(0 if report["healthy"] else 1)


def _warn_of_own_rules(settings: Settings) -> None:
    """Tells of this machine's config, of which a remote archive's report knows nothing."""
    from backbrief.client.idle_rules import idle_rules

    if settings.config_problem:
        warn(f"Notice: {settings.config_problem}")
    for key in idle_rules(settings):
        warn(f"Notice: this machine's rule {key} covers no session so far. Is it spelled as you meant?")


def _print_queues(report: dict[str, Any]) -> None:
    rows = [
        (name, each["waiting"], each["running"], each["parked"], each["oldest_s"] and f"{each['oldest_s']:,} s")
        for name, each in report["queues"].items()
    ]
    say()
    say_table(("QUEUE", "WAITING", "RUNNING", "PARKED", "OLDEST"), rows, numeric=("WAITING", "RUNNING", "PARKED"))
    say()


def _print_details(report: dict[str, Any]) -> None:
    spend = report["spend"]
    unpriced = f", {spend['unpriced_calls']} unpriced" if spend["unpriced_calls"] else ""
    removed = report.get("secrets_removed")
    lines = [
        ("Processes", ", ".join(f"{each['name']} ({each['pid']})" for each in report["processes"])),
        ("Database", report["database_url"]),
        *((name.capitalize(), url) for name, url in report["urls"].items()),
        (
            "Spend today",
            f"${spend['cost_usd']:.4f} of ${spend['daily_budget_usd']:g}, {spend['calls']:,} of "
            f"{spend['daily_calls']:,} calls{unpriced}" + (". Capped: paid work waits." if spend["capped"] else ""),
        ),
        *(("Rule", describe_coverage(RuleCoverage(**each))) for each in report["rules"]),
        *(("Down", f"{each['label']}: {each['reason']}") for each in report["providers_down"]),
        *(("Parked", f"{each['kind']} {each['subject']}: {each['note']}") for each in report["parked"]),
        *(
            ("Host", f"{each['name']}: {counted(each['sessions'], 'session')}, seen {local_time(each['last_seen_at'])}")
            for each in report["hosts"]
        ),
        *(("Not found", f"{each}, an entry of `sources`") for each in report.get("missing_sources", ())),
        ("Secrets", removed and f"Removed from {counted(removed, 'place')}. `backbrief scrub` lists what to rotate."),
        ("Passed over", passed_over_text(report["passed_over"])),
        *(("Unreadable", f"{each['path']} {each['error']}") for each in report["unreadable"][:_FILES_SHOWN]),
    ]
    if (more := len(report["unreadable"]) - _FILES_SHOWN) > 0:
        lines.append(("Unreadable", f"and {more:,} more, which --json lists"))
    for label, text in lines:
        if text:
            say(f"{label:<12} {text}")
