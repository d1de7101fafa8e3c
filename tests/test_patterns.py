"""Debian 12's Python, 3.11.2, matches possessive quantifiers and atomic groups wrongly, so the source has none."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RAW_STRING = re.compile(r"""(?im)^\s*[bf]?r[bf]?["']""")
ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\\n])*\]")
FORBIDDEN = re.compile(r"(?:[*+?]|\{[\d,%sd]+\}+)\+|\(\?>")


def forbidden_patterns(source):
    """Yields the line of each. A pattern is a raw string, or a string that is handed straight to `re`."""
    tree, lines = ast.parse(source), source.encode().splitlines()
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args)
    handed = {call.args[0] for call in calls if getattr(getattr(call.func, "value", None), "id", None) == "re"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.JoinedStr):
            *whole, last = lines[node.lineno - 1 : node.end_lineno]
            text = b"\n".join([*whole, last[: node.end_col_offset]])[node.col_offset :].decode()
            if (node in handed or RAW_STRING.search(text)) and FORBIDDEN.search(ESCAPE_OR_CLASS.sub("x", text)):
                yield node.lineno


@pytest.mark.parametrize(
    ("source", "is_forbidden"),
    [
        ('A = r"[a-z]++"', True),
        ('A = rb"(?:a|b)*+c"', True),
        ('A = rf"{B}{{2,}}+"', True),
        ('A = (\n    "a"\n    r"(?>b)"\n)', True),
        ('re.compile(f"^ ?+{b}")', True),
        (r'A = r"\++[*+]+\?+"', False),
        ('A = rf"{B}+"', False),
        ('COMPILER = "g++"', False),
    ],
)
def test_the_search_tells_a_forbidden_pattern_from_its_look_alikes(source, is_forbidden):
    assert bool(list(forbidden_patterns(source))) == is_forbidden


def test_no_pattern_is_possessive_or_atomic():
    files = [path for folder in ("src", "schemas", "tasks", "workers") for path in (ROOT / folder).rglob("*.py")]
    assert len(files) > 100
    assert [f"{path}:{line}" for path in files for line in forbidden_patterns(path.read_text())] == []
