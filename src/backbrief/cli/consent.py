"""Tells of the hosted providers that are passed over until they are allowed, and on a terminal asks."""

import sys

import click

from backbrief.cli.output import warn
from backbrief.llm.consent import awaiting_consent, resolve_chain, save_consent
from backbrief.llm.provider import Provider
from backbrief.settings import Settings, load_settings


def ask_consent(settings: Settings, *, may_ask: bool = True) -> Settings:
    """Returns the settings after any yes. It asks only while the chain has nothing else to use."""
    for name in awaiting_consent(settings):
        chain = resolve_chain(settings.config.summaries.chain, settings)
        is_needed = not any(isinstance(provider, Provider) for provider in chain)
        question = f"A key for {name} is set. Send redacted transcripts to {name}, a hosted service, from now on?"
        if may_ask and is_needed and sys.stdin.isatty() and sys.stderr.isatty() and click.confirm(question, err=True):
            save_consent(settings, name, allowed=True)
            settings = load_settings()
        else:
            warn(f"Notice: {name} has a key, and is passed over until you run `backbrief providers allow {name}`.")
    return settings
