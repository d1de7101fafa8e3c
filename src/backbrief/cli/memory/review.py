"""`backbrief facts review`: the inbox, one key a fact."""

import sys
from collections import Counter
from contextlib import suppress

import click

from backbrief.cli.connect import read
from backbrief.cli.memory.decisions import promote, reject
from backbrief.cli.memory.text import Fact, print_fact
from backbrief.cli.output import say, warn
from backbrief.schemas.errors import BackbriefError, ConflictError, NotFoundError
from backbrief.schemas.fact import Edit, FactStatus

_AT_A_SITTING = 200


def review_inbox(project: str | None) -> None:
    if not sys.stdin.isatty():
        raise BackbriefError(
            "Reviewing needs a terminal. In a script, use `facts list --json`, `promote` and `reject`."
        )
    waiting = read("facts", project=project, limit=_AT_A_SITTING)
    if not waiting:
        warn("The inbox is empty.")
        return
    tally: Counter[str] = Counter()
    with suppress(KeyboardInterrupt, EOFError):
        for number, listed in enumerate(waiting, 1):
            # Read again: the last decision may have made a conflict, and someone else may have made this one.
            with suppress(NotFoundError):
                if (fact := read("fact", fact=listed["id"]))["status"] == FactStatus.PROPOSED:
                    say(f"\n[{number}/{len(waiting)}]")
                    print_fact(fact)
                    outcome = _settle(fact)
                    say(f"  {outcome}")
                    tally[outcome] += 1
    say(f"\n{', '.join(f'{tally[each]} {each}' for each in ('promoted', 'rejected', 'skipped'))}.")


def _settle(fact: Fact) -> str:
    rivals = [each["id"] for each in fact["conflicts"] if each["status"] == FactStatus.PROMOTED]
    keys = f"  [p]romote  [e]dit  [r]eject  [s]kip  {f's[u]persede {rivals[0][:8]}  ' if rivals else ''}[q]uit"
    while True:
        say(keys)
        try:
            if outcome := _act(fact, click.getchar().lower(), rivals):
                return outcome
        except (ConflictError, NotFoundError) as error:
            warn(f"  {error}")
            return "skipped"
        except BackbriefError as error:
            warn(f"  {error}")


def _act(fact: Fact, key: str, rivals: list[str]) -> str | None:
    if key == "q":
        raise EOFError
    if key == "s":
        return "skipped"
    if key == "r":
        return str(reject(fact["id"])["status"])
    if key == "p" or (key == "u" and rivals):
        return str(promote(fact["id"], supersedes=rivals[0] if key == "u" else None)["status"])
    if key == "e" and (claim := _reworded(fact["claim"])):
        return str(promote(fact["id"], Edit(claim=claim))["status"])
    return None


def _reworded(claim: str) -> str:
    """Lets the person edit a claim. Returns nothing if they clear it, which goes back to the keys."""
    import readline

    readline.set_startup_hook(lambda: readline.insert_text(claim))
    try:
        return input("  Claim: ").strip()
    finally:
        readline.set_startup_hook()
