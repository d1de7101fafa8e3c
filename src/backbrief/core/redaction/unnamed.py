"""Generated values with no secret's name beside them, in places that hold credentials more often than anything else."""

from collections.abc import Callable, Iterator

from backbrief.core.redaction.literals import is_hex, is_made_up
from backbrief.core.redaction.names import labels_an_id
from backbrief.core.redaction.rule import QUOTE, Rule, Span, compiled

_VALUE = r"(\w[\w!@#%^*+.~-]{9,63})"
_EDGE = rf"(?:[\s;]|\\+[nr]|{QUOTE}|$)"
_CLIENT = "(?i:client|connect|connection|api|sdk|init|initialize|configure|service|search|bot)"
_MIXED_START = r"[\w!@#%^*+.~-]*(?:[A-Za-z][!@#%^*._-]?\d|\d[A-Za-z]|[a-z][A-Z])"
_USER = r"[a-z][\w.@-]*"


def _rule(pattern: str, trigger: str, is_secret: Callable[[bytes], bool] = is_made_up) -> Rule:
    """Makes a rule of a pattern whose groups are the word before the value, and the value."""

    def find(data: bytes) -> Iterator[Span]:
        for match in compiled(pattern).finditer(data):
            name, value = match.groups()
            if is_secret(value) and not labels_an_id(name.decode()):
                yield Span(match.start(2), match.end(2), "secret")

    return Rule(trigger.encode(), find)


RULES = (
    # A variable of the environment.
    _rule(rf"\b([A-Z][A-Z0-9_]+=(?:[a-z-]+=)?){QUOTE}?([\w+/.~-]{{16,}}=*){_EDGE}", "[A-Z0-9]=[\\w\"'\\\\]"),
    # What a site's rules for passwords make people choose: a capital, a number and a symbol.
    _rule(rf"""(\w*)[ "'`=:]+([A-Z][a-z]{{2}}[\w.-]{{4,}}\d\d[!#$@*]){_EDGE}""", r"\d\d[!#$@*]"),
    # A user and a password in one word.
    _rule(rf"""(?:[ "'=:]|^|\n)({_USER}):{_VALUE}{_EDGE}""", f"[a-z0-9]:{_MIXED_START}"),
    # The last argument of what sets up a client.
    _rule(
        rf"({_CLIENT})\((?:[^()\n]*, ?)?b?{QUOTE}([\w+/.=-]{{16,}}){QUOTE}[,)]",
        rf"{_CLIENT}\(",
        lambda value: is_made_up(value) or is_hex(value),
    ),
    # A user and a password as arguments of a call, or of a command.
    _rule(
        rf"""{QUOTE}({_USER}){QUOTE}, ?{QUOTE}{_VALUE}{QUOTE}(?:\)|, ?{QUOTE}\w+{QUOTE}[,)])""",
        f"{QUOTE}, ?{QUOTE}{_MIXED_START}",
        lambda value: len(value) > 11 and not value.isalpha() and is_made_up(value),
    ),
    _rule(
        rf"""(?i:user(?:name)?|-u|http-basic\.\w+)[ :=]({_USER})(?: on)? {QUOTE}?>?{_VALUE}{_EDGE}""",
        rf"(?i:user(?:name)?|-u|http-basic\.\w+)[ :=]{_USER}(?: on)? {QUOTE}?>?{_MIXED_START}",
    ),
)
