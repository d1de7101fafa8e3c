"""What must hold for the redactor, the claim finder and the shell parser, whatever the text."""

import ast
import json
from functools import cache
from pathlib import Path

from backbrief.core.card.evidence import gather
from backbrief.core.card.markdown import render
from backbrief.core.claims.finder import find_statements
from backbrief.core.shell.formats import FORMATS
from backbrief.core.shell.runner_reports import plain_output, read_reports
from tests.core.claims.test_finder import WORDINGS
from tests.core.test_redact import ANY_VALUE, BEGIN, END, KEY_LINES, TOKENS, noise
from tests.fuzz.pumping import assert_linear, pumped
from tests.support.check_context import REDACTOR
from tests.support.entries import Transcript

_CORE_TESTS = Path(__file__).parents[1] / "core"
_ODD = (*"\0\u2028\ufeff\u0301²٣½İßſ \t\r\n\\'\"`$(){}[]<>|&;#*-=:,./", "\x1b[31m", "9" * 30, "9" * 4_400, "$(", "<<")
_EDGES = (*" \t\n\"'`=:,;()[]{}<>|&/#*\0é→", "\r\n", r"\n", "\x1b[0m", "\x1b[K", "%20", "%3d", r"\u0022", "\ufeff")


@cache
def _phrases(*patterns):
    """The strings in these tests: they are known to reach every rule."""
    files = sorted(path for pattern in patterns for path in _CORE_TESTS.glob(pattern))
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    return sorted({node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)})


def _jumble(chance, phrases):
    text = chance.choice(phrases)
    for _ in range(chance.choice((0, 1, 1, 2, 4))):
        at, other = chance.randint(0, len(text)), chance.choice(phrases)
        inserted = chance.choice((chance.choice(_ODD), other, other[chance.randint(0, len(other)) :], ""))
        text = text[:at] + inserted + text[at + chance.choice((0, 0, 1, 5, len(text))) :]
    return text


def _secretive(chance):
    text = _jumble(chance, _phrases("test_redact.py"))
    fillings = ("hunter2", noise(32), "[REDACTED:token]", BEGIN, END, KEY_LINES[0], chance.choice(TOKENS)[1])
    return text.replace("§", chance.choice(fillings))


def _prose(chance):
    return _jumble(chance, _wordings())


@cache
def _wordings():
    return [text for text, _ in WORDINGS]


def _shell(chance):
    return _jumble(chance, _phrases("shell/test_lines.py", "shell/test_runners.py", "claims/test_audit.py"))


def redact_twice(chance, folder):
    text = chance.choice(("", " ", "\n")).join(_secretive(chance) for _ in range(chance.randint(1, 4)))
    once = REDACTOR.redact(text)
    assert REDACTOR.redact(once) == once, f"a second redaction changes the text: {text[:300]!a}"


def planted_secret(chance, folder):
    """A token goes from between any two marks, and a named value or a private key from lines of its own."""
    secret = "7q4z" + noise(28, seed=chance.randrange(1_000))  # of letters alone, it could be a name in code
    match chance.randrange(5):
        case 0 | 1:
            secret = chance.choice(TOKENS)[1]
            kind, planted = "token", chance.choice(_EDGES) + secret + chance.choice(_EDGES)
        case 2 | 3:
            frame = chance.choice(chance.choice(list(ANY_VALUE.values())))
            kind, planted = "named value", "\n" + frame.replace("§", secret) + "\n"
        case _:
            kind, secret, planted = "private key", KEY_LINES[2], "\n".join(("", BEGIN, *KEY_LINES, END, ""))
    piece = secret[-14:-2]
    text = _secretive(chance).replace(piece, "") + planted + _secretive(chance).replace(piece, "")
    if chance.random() < 0.25:
        text = json.dumps(text, ensure_ascii=chance.random() < 0.5)
    redacted = REDACTOR.redact(text)
    at = redacted.find(piece)
    assert at < 0, f"a {kind} got through: {redacted[max(at - 200, 0) : at + 30]!a}"


def claims(chance, folder):
    """Any reply can be audited against any command and output."""
    session = Transcript().prompt("Go on")
    for _ in range(chance.randint(1, 2)):
        line = chance.choice((" && ", "; ", " | ", "\n")).join(_shell(chance) for _ in range(chance.randint(1, 2)))
        session.shell(line, _shell(chance), chance.choice((0, 0, 1, 127)))
    session.reply(chance.choice((" ", "\n", "\n- ")).join(_prose(chance) for _ in range(chance.randint(1, 3))))
    card = session.card()
    card.model_validate_json(card.model_dump_json())
    render(card)


def _assert_linear_in(call, text, chance, size):
    grow = pumped(text, chance)
    assert_linear(call, grow, size, ascii(grow(60)[:300]))


def redactor_growth(chance, folder):
    _assert_linear_in(REDACTOR.redact, _secretive(chance), chance, 2_000)


def claim_growth(chance, folder):
    _assert_linear_in(find_statements, _prose(chance), chance, 1_000)


def _read_output(output):
    plain = plain_output(output)
    for name in FORMATS:
        read_reports(name, plain)


def shell_growth(chance, folder):
    line, output = _shell(chance), _shell(chance)
    match chance.randrange(4):
        case 0:
            _assert_linear_in(_read_output, output, chance, 1_000)
        case 1:
            _assert_linear_in(lambda text: gather(Transcript().shell(line, text).entries), output, chance, 1_000)
        case _:
            _assert_linear_in(lambda text: gather(Transcript().shell(text, output).entries), line, chance, 1_000)
