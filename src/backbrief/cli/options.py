"""Options that several commands share."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_HOURS_IN = {"h": 1, "d": 24, "w": 168}


class Hours(click.ParamType[float]):
    """A number of hours, also written as `36h`, `7d` or `2w`."""

    name = "hours"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        number, unit = (text[:-1], _HOURS_IN[text[-1]]) if text[-1:] in _HOURS_IN else (text, 1)
        try:
            hours = float(number) * unit
        except ValueError:
            hours = math.nan
        if not 0 < hours < math.inf:
            self.fail(f"{value!r} is no span of time. Write hours (48), days (7d) or weeks (2w).", param, ctx)
        return hours


def place_options(command: Command) -> Command:
    command = click.option("--host", help="Only sessions from this machine.")(command)
    command = click.option("--harness", help="Only this harness, such as claude-code or codex.")(command)
    return click.option("--project", help="Only this project, by name, remote or id.")(command)
