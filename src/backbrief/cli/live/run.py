"""`run`. The command starts before anything heavy is imported, so this module imports next to nothing."""

import os

import click


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...]) -> int:
    """Run an agent or a shell as usual, with a line for it in `backbrief live`.

    Keys, signals and the exit code pass through. Only a redacted snapshot of the screen is sent to the archive, and
    the command runs all the same if the archive is down.
    """
    if os.name != "posix":
        raise click.ClickException("`run` needs a pseudo-terminal. On Windows, use it under WSL.")
    from backbrief.terminal import relay

    return relay.run(command, observer="backbrief.cli.live.observer")
