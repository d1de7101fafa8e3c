import ast
import hashlib
from pathlib import Path

from backbrief.core import redaction
from backbrief.core.redact import RULES_VERSION

RECORDED = (3, "adbc2b0da3f8")


def patterns_in(path):
    """Yields the module's strings, but for its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if (
            isinstance(node, ast.Constant)
            and isinstance(node.value, str | bytes)
            and node.value
            and node not in docstrings
        ):
            yield ascii(node.value)


def test_the_version_is_weighed_whenever_a_pattern_changes():
    patterns = sorted(each for path in Path(redaction.__file__).parent.glob("*.py") for each in patterns_in(path))
    digest = hashlib.sha256("\n".join(patterns).encode()).hexdigest()[:12]
    assert (RULES_VERSION, digest) == RECORDED, (
        "If the rules now find more, raise RULES_VERSION, so that archives are scrubbed. Then set RECORDED."
    )
