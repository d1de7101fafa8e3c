"""`make chaos`."""

import shutil
import sys
import tempfile
from pathlib import Path

import click

from backbrief.local.binaries import Binaries
from tests.chaos.invariants import broken
from tests.chaos.report import report, strike_line
from tests.chaos.run import FEWEST_SESSIONS, run_chaos


@click.command()
@click.option("--seed", default=1, show_default=True)
@click.option("--sessions", default=1000, show_default=True, type=click.IntRange(FEWEST_SESSIONS))
def main(seed, sessions):
    """Take invented sessions through a scratch fleet under faults. Exits 1 if an invariant is broken."""
    Binaries(click.echo).postgres(None)  # the fleet itself may reach only loopback
    folder = Path(tempfile.mkdtemp(prefix="backbrief-chaos-"))
    outcome = run_chaos(folder, seed, sessions, lambda strike: click.echo(strike_line(strike)))
    click.echo(report(outcome))
    if broken(outcome):
        sys.exit(f"The archive and its logs are kept in {folder}.")
    shutil.rmtree(folder)


main()
