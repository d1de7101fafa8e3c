"""Infers the files that a shell command writes. No harness records them."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from backbrief.core.shell.wrappers import Invocation, moved, operands, option_value
from backbrief.schemas.event import FileEdit, Operation

_LONGEST_PATH = 300
_QUOTED = r"""['"]([^'"\n{}]{1,200})['"]"""
_WRITES = r"""(?:, *(?:mode=)?['"][wax]|\)\.write_(?:text|bytes)\()"""
_LITERAL_WRITE = re.compile(rf"\b(?:open|Path)\({_QUOTED}{_WRITES}|\bwriteFileSync\({_QUOTED}")
_SAVED = re.compile(rf"\.(?:to_(?:csv|json|parquet|excel)|savefig|savetxt)\({_QUOTED}")
_IN_SOME_FOLDER = re.compile(rf"""\bopen\(f['"]\{{\w{{1,40}}\}}/([\w./-]{{1,200}})['"]{_WRITES}""")
_NAMED_PATH = re.compile(rf"(?<![\w.])(\w{{1,40}}) ?= ?(?:(?:pathlib\.)?Path\()?{_QUOTED}")
_NAMED_WRITE = re.compile(rf"\b(?:open|Path)\((\w+){_WRITES}|(?<![\w.])(\w{{1,40}})\.write_(?:text|bytes)\(")
_NO_FILE = re.compile(r"^/(?:dev|proc)/|^nul$|[$\n]", re.IGNORECASE)
_FILE_PATTERN = re.compile(r"(?<![.\])])\*\.[a-z]{1,5}\b")
_IN_PLACE = re.compile(r"-[a-zA-Z0]{0,3}i\S*|--in-place\S*")


def saved_scripts(calls: Sequence[Invocation]) -> dict[str, str]:
    """The text of each file that a line writes from a here-document, by the file's name."""
    commands = (call.command for call in calls if call.command.heredoc)
    return {posixpath.basename(path): command.heredoc for command in commands for path in command.writes}


def find_writes(call: Invocation, scripts: Mapping[str, str], line: str) -> list[FileEdit]:
    """`line` is the text of the whole line, which may say what files `xargs`, `find` or a loop hands to the command."""
    named = [(path, Operation.MODIFY) for path in call.command.writes] + _by_program(call)
    if _edits_unnamed_files(call, [path for path, _ in named]):
        named += [(pattern, Operation.MODIFY) for pattern in _FILE_PATTERN.findall(line)]
    if call.program in ("python", "node") and call.args:
        source = scripts.get(posixpath.basename(call.args[0]), "")
        named += [(path, Operation.MODIFY) for path in _written_by_script(source)]
    return [
        FileEdit(moved(call.folder, path), operation)
        for path, operation in dict.fromkeys(named)
        if 0 < len(path) <= _LONGEST_PATH and not _NO_FILE.search(path)
    ]


def _edits_unnamed_files(call: Invocation, paths: list[str]) -> bool:
    words = call.args[call.args.index("-exec") + 1 :] if "-exec" in call.args else [call.program, *call.args]
    return _edits_in_place(words) and all("$" in path or path == "{}" for path in paths)


def _edits_in_place(words: list[str]) -> bool:
    return bool(words) and words[0] in ("sed", "gsed", "perl") and any(map(_IN_PLACE.fullmatch, words[1:]))


def _by_program(call: Invocation) -> list[tuple[str, Operation]]:
    program, args = call.program, call.args
    if program == "git" and args[:1] in (["mv"], ["rm"]) and "--cached" not in args:
        program, args = args[0], args[1:]
    paths = operands(args)
    if program in ("rm", "unlink"):
        return [(path, Operation.DELETE) for path in paths]
    if program in ("mv", "cp") and len(paths) > 1:
        *sources, target = paths
        into_folder = len(sources) > 1 or target.endswith(("/", "."))
        made = [posixpath.join(target, posixpath.basename(path)) for path in sources] if into_folder else [target]
        gone = sources if program == "mv" else []
        return [(path, Operation.DELETE) for path in gone] + [(path, Operation.MODIFY) for path in made]
    return [(path, Operation.MODIFY) for path in _modified(call, paths)]


def _modified(call: Invocation, paths: list[str]) -> list[str]:
    program, args = call.program, call.args
    if program in ("tee", "touch"):
        return paths
    if _edits_in_place([program, *args]):
        has_script_option = "-e" in args or "-f" in args
        return operands(args, ("-e", "-f")) if has_script_option else paths[1:]
    if program in ("curl", "wget"):
        return [path] if (path := option_value(args, "-o" if program == "curl" else "-O")) and path != "-" else []
    if program in ("python", "node"):
        return _written_by_script(call.command.heredoc or option_value(args, "-c", "-e") or "")
    return []


def _written_by_script(source: str) -> list[str]:
    paths = dict(_NAMED_PATH.findall(source))
    names = [first or second for first, second in _NAMED_WRITE.findall(source)]
    literal = [first or second for first, second in _LITERAL_WRITE.findall(source)]
    literal += _SAVED.findall(source) + _IN_SOME_FOLDER.findall(source)
    return literal + [paths[name] for name in names if name in paths]
