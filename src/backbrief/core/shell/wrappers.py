"""Sees through `uv run`, `timeout 60`, `docker exec web`, `bash -c` and the like to the program that does the work."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from backbrief.core.shell.syntax import SimpleCommand, split_line

_MAX_NESTING = 3
_MAX_WRAPPERS = 8

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*|py|\$\{?(?:PY|PYTHON\w*)\}?")
_SHELLS = frozenset({"bash", "sh", "zsh", "dash", "pwsh", "powershell"})
_SCRIPT_OPTION = re.compile(r"-[a-z]*c[a-z]*|-Command")

_UV = "--with --with-requirements --with-editable --python -p --project --directory --extra --group --package --from"
_CONTAINER = "-e --env -w --workdir -u --user -v --volume --name --network -p --env-file --platform --mount -f --file"
_NODE = "-p --package --filter -F -C --dir -w --workspace --prefix --cwd"

# The words that open a wrapper: its options that take a value, and how many operands stand before the command.
_WRAPPERS: dict[tuple[str, ...], tuple[frozenset[str], int]] = {
    tuple(name.split()): (frozenset(options.split()), operands)
    for names, options, operands in (
        ("time,nohup,exec,setsid,stdbuf,unbuffer,xvfb-run,caffeinate,cross-env,bundle exec,rtk,c8,nyc", "", 0),
        ("sudo,env,nice,xargs,dotenv", "-u -g -n -C -I -P -e", 0),
        ("timeout,gtimeout", "-s -k --signal --kill-after", 1),
        ("uv run,uvx,uv tool run", _UV + " --env-file", 0),
        ("poetry run,pipenv run,pdm run,rye run,pixi run,pipx run,hatch run", "-e --environment -C", 0),
        ("conda run,mamba run,micromamba run", "-n --name -p --prefix", 0),
        ("coverage run", "--source --rcfile --omit --include", 0),
        ("npx,bunx,pnpx,npm exec,pnpm exec,pnpm dlx,yarn exec,yarn dlx,bun x", _NODE, 0),
        ("docker exec,docker run,podman exec,podman run", _CONTAINER, 1),
        ("docker compose exec,docker compose run,docker-compose exec,docker-compose run", _CONTAINER, 1),
        ("kubectl exec", "-n --namespace -c --container", 1),
        ("direnv exec", "", 1),
        ("mise exec,nix develop,devbox run", "", 0),
    )
    for name in names.split(",")
}


@dataclass(slots=True, eq=False)
class Invocation:
    """A step with its wrappers taken off."""

    step: SimpleCommand
    program: str
    """Without its folder. For `python -m pytest` it is `pytest`."""
    args: list[str]
    folder: str
    """Where the line had moved to by then; empty if it had not."""


def read_invocations(line: str, folder: str = "", nesting: int = 0) -> list[Invocation]:
    calls: list[Invocation] = []
    for step in split_line(line):
        program, *args = _unwrapped(step.words) or [""]
        if program in ("cd", "pushd") and args:
            folder = posixpath.normpath(posixpath.join(folder, args[-1]))[:500]
        if nesting < _MAX_NESTING and (script := _inline_script(program, args, step)):
            calls += [_inside(call, step) for call in read_invocations(script, folder, nesting + 1)]
        else:
            calls.append(Invocation(step, program, args, folder))
    return calls


def operands(args: Sequence[str], valued_options: Collection[str] = ()) -> list[str]:
    """The arguments that are neither options nor their values."""
    return [
        arg
        for before, arg in zip(["", *args], args, strict=False)
        if arg and not arg.startswith("-") and before not in valued_options
    ]


def option_value(args: Sequence[str], *names: str) -> str | None:
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        name, equals, value = arg.partition("=")
        if name in names:
            return value if equals else following
    return None


def program_name(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe").removesuffix(".cmd")
    return "python" if _PYTHON.fullmatch(name) else name.partition("@")[0]


def _unwrapped(words: list[str]) -> list[str]:
    for _ in range(_MAX_WRAPPERS):
        words = words[next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words)) :]
        if not words:
            break
        words = [program_name(words[0]), *words[1:]]
        if (inner := _inner_command(words)) is None:
            break
        words = inner
    return words


def _inner_command(words: list[str]) -> list[str] | None:
    if words[0] == "python":
        at = _after_options(words, 1, {"-W", "-X"})
        return words[at:] if "-m" in words[1:at] and "-c" not in words[1:at] else None
    if words[:2] == ["docker", "compose"]:
        words = [*words[:2], *words[_after_options(words, 2, {"-f", "--file", "-p", "--profile", "--env-file"}) :]]
    for length in (3, 2, 1):
        if wrapper := _WRAPPERS.get(tuple(words[:length])):
            valued_options, operand_count = wrapper
            at = _after_options(words, length, valued_options) + operand_count
            return words[_after_options(words, at, valued_options) :]
    return None


def _after_options(words: list[str], at: int, valued_options: Collection[str]) -> int:
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in valued_options else 1
    return at


def _inline_script(program: str, args: list[str], step: SimpleCommand) -> str | None:
    if program not in _SHELLS:
        return None
    at = next((at for at, arg in enumerate(args[:-1]) if _SCRIPT_OPTION.fullmatch(arg)), None)
    if at is not None:
        return args[at + 1]
    return None if operands(args) else step.heredoc


def _inside(call: Invocation, outer: SimpleCommand) -> Invocation:
    step = call.step
    step.decides = step.decides and outer.decides
    step.background = step.background or outer.background
    step.in_block = step.in_block or outer.in_block
    step.needs, step.piped_to = step.needs or outer.needs, step.piped_to or outer.piped_to
    step.writes += outer.writes
    return call
