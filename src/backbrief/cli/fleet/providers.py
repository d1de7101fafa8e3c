"""`providers list` and `providers test`. Neither needs the fleet or its database."""

import os
from dataclasses import asdict

import click

from backbrief.cli.output import json_option, say, say_json, say_table, settings_with_notice, warn
from backbrief.llm.describe import configured_chains, describe_chain, suggestions
from backbrief.llm.probe import probe
from backbrief.llm.provider import Provider
from backbrief.llm.resolve import resolve
from backbrief.schemas.llm import Attempt, Result


@click.group()
def providers() -> None:
    """List the model providers, or test that they answer."""


@providers.command("list")
@json_option
def list_providers(as_json: bool) -> None:
    """Show each chain in order, what an entry lacks, and the programs on PATH that could be one. Runs nothing."""
    config = settings_with_notice().config
    rows = [
        {"chain": name, "provider": entry.provider, "model": entry.model, **asdict(status)}
        for name, chain in configured_chains(config).items()
        for entry, status in zip(chain, describe_chain(chain, os.environ), strict=True)
    ]
    if as_json:
        say_json(rows)
    else:
        say_table(
            ["Chain", "Provider", "Local", "State"],
            [(row["chain"], row["label"], "yes" if row["local"] else "no", row["reason"] or "usable") for row in rows],
        )
    for line in suggestions(config, os.environ):
        (warn if as_json else say)(line)


@providers.command("test")
@json_option
def test_providers(as_json: bool) -> None:
    """Ask each usable provider to reply "backbrief okay". Sends no session text.

    Exits 1 when one of them fails, or when none is usable.
    """
    config = settings_with_notice().config
    entries = {entry.model_dump_json(): entry for chain in configured_chains(config).values() for entry in chain}
    attempts = []
    for provider in [resolve(entry, os.environ) for entry in entries.values()]:
        if isinstance(provider, Provider):
            warn(f"Calling {provider.label}…")
        attempts.append(probe(provider, config.summaries.max_input_chars))
    if as_json:
        say_json([{"label": each.label, "ok": each.result is Result.OK, **each.as_json()} for each in attempts])
    else:
        say_table(["Provider", "Result", "Latency", "Reason"], map(_row, attempts), numeric=["Latency"])
    results = {attempt.result for attempt in attempts} - {Result.SKIPPED}
    if not results:
        warn("No provider is usable. Set a variable named above, or edit summaries.chain in the config file.")
    if results != {Result.OK}:
        raise click.exceptions.Exit(1)


def _row(attempt: Attempt) -> tuple[object, ...]:
    return attempt.label, attempt.result, f"{attempt.duration_ms:,} ms" if attempt.tries else "", attempt.reason
