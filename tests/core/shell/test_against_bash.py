"""Generated lines are run by real bash, and nothing that is then said of a check may be false."""

import shutil
import subprocess
from random import Random

import pytest

from backbrief.core.shell.exits import LineEnd
from backbrief.core.shell.line import read_line
from backbrief.schemas.event import Status
from backbrief.schemas.evidence import Check

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")

# `pytest t3_1` notes that it ran, prints nothing and exits 1. Functions, so that a line starts few processes.
STUBS = 'pytest() { echo "$1" >&3; return "${1#*_}"; }; tail() { return 0; }; export -f pytest tail'
OTHERS = [
    *("true", "false", "exit", "exit 0", "exit 3", "echo hi", "cd .", "x=1"),
    *("set -e", "set +e", "set -o pipefail", "set +o pipefail", "set -eo pipefail", "set +eo pipefail"),
]
WRAPPINGS = ["( {} )", "{{ {}; }}", "out=$( {} )", "echo $( {} ) >/dev/null", "if true; then {}; fi"]
WRAPPINGS += ["for i in 1 2; do {}; done", "if false; then {}; fi"]


class Lines:
    def __init__(self, seed):
        self.random, self.checks = Random(seed), 0

    def sequence(self, depth=0):
        line = self.pipeline(depth)
        for _ in range(self.random.randint(0, 3 - depth)):
            line += self.random.choice(["; ", "; ", " && ", " && ", " || ", "\n"]) + self.pipeline(depth)
        return line

    def pipeline(self, depth):
        before = self.random.choice([""] * 9 + ["! "])
        after = self.random.choice([""] * 5 + [" | tail -0", " 2>&1 | tail -0", f" | {self.check()}"])
        command = self.command(depth)
        # A writer whose reader has gone dies by a signal, or not, as the scheduler has it.
        return before + command + ("" if "echo" in command else after)

    def command(self, depth):
        roll = self.random.random()
        if roll < 0.03 and not depth:
            return f"bash {self.random.choice(['-c', '-ec', '-o pipefail -c'])} '{self.sequence(2)}'"
        if roll < 0.2 and depth < 2:
            return self.random.choice(WRAPPINGS).format(self.sequence(depth + 1))
        return self.random.choice(OTHERS) if roll < 0.55 else self.check()

    def check(self):
        self.checks += 1
        return f"pytest t{self.checks}_{self.random.choice('001')}"


def run_in_bash(lines):
    """Returns the exit of each line, and the checks that ran in it."""
    script = "".join(f'(\n{line}\n) 3>&1 >/dev/null 2>&1 </dev/null\necho "exit $?"\n' for line in lines)
    printed = subprocess.run(["bash"], input=f"{STUBS}\n{script}", capture_output=True, text=True, check=True).stdout
    ran = set()
    for row in printed.splitlines():
        if row.startswith("exit "):
            yield int(row[5:]), ran
            ran = set()
        else:
            ran.add(row)


def checks_of(line, code):
    found = read_line(line, LineEnd(Status.FAILED if code else Status.PASSED, code))
    return [item for item in found if isinstance(item, Check)]


def test_what_is_said_of_a_check_is_what_bash_did():
    lines = [Lines(seed).sequence() for seed in range(600)]
    said = []
    for line, (code, ran) in zip(lines, run_in_bash(lines), strict=True):
        for check in checks_of(line, code):
            (name,) = check.targets
            happened = "never ran" if name not in ran else "passed" if name.endswith("_0") else "failed"
            said.append("never ran" if check.ran_nothing else check.status)
            assert said[-1] in (happened, "unknown"), f"{name} in {line!r}, exit {code}"
    # Saying "unknown" of everything would also never be false.
    assert min(map(said.count, ("passed", "failed", "never ran"))) > 50


@pytest.mark.parametrize(
    "line",
    [
        "(set -o pipefail; true); pytest t1_1 | tail -0",
        "set -o pipefail; set +eo pipefail; pytest t1_1 | tail -0",
        "exit 0; pytest t1_0",
        "true || pytest t1_0",
        "set -e; pytest t1_1 && true; true",
    ],
)
def test_an_exit_of_zero_passes_no_check_that_failed_or_never_ran(line):
    ((code, _),) = run_in_bash([line])
    assert (code, [check.status for check in checks_of(line, code)]) == (0, ["unknown"])
