import pytest

from backbrief.core.card.evidence import Subagent, gather
from backbrief.core.card.markdown import render
from backbrief.core.claims.audit import audit
from backbrief.schemas.event import Action, FileEdit, Operation, Status
from tests.support.entries import Transcript

REWRAPPED = "file_path: /srv/shop/a.go\nold_string: add(a, b)\nnew_string: add(\n\ta,\n\tb,\n)"
CLEAN = "On branch main\nYour branch is up to date with 'origin/main'.\n\nnothing to commit, working tree clean"
CI_LOG = "test\tRun pytest\t2026-03-02T09:00:00.1Z ==== 2 failed, 40 passed in 1.0s ===="

STEPS = {
    "pass": lambda s: s.shell("pytest", "==== 42 passed in 1.0s ===="),
    "fail": lambda s: s.shell("pytest", "==== 2 failed, 40 passed in 1.0s ====", 1),
    "piped-fail": lambda s: s.shell("pytest | tail -3", "==== 2 failed, 40 passed in 1.0s ===="),
    "file-pass": lambda s: s.shell("pytest tests/test_cart.py", "==== 5 passed in 0.1s ===="),
    "file-fail": lambda s: s.shell("pytest tests/test_cart.py", "==== 1 failed, 4 passed in 0.1s ====", 1),
    "other-pass": lambda s: s.shell("pytest tests/test_tax.py", "==== 3 passed in 0.1s ===="),
    "no-pytest": lambda s: s.shell("pytest", "bash: pytest: command not found", 127),
    "no-tests": lambda s: s.shell("pytest", "==== no tests ran in 0.01s ====", 5),
    "unittest": lambda s: s.shell("python -m unittest", "Ran 42 tests in 0.2s\n\nOK"),
    "jest": lambda s: s.shell("npx jest", "Tests:       9 passed, 9 total"),
    "cargo": lambda s: s.shell("cargo test", "test result: ok. 7 passed; 0 failed; 0 ignored; 0 measured"),
    "launched": lambda s: s.shell("pytest", "Running in the background", status=Status.STARTED),
    "ruff": lambda s: s.shell("ruff check .", "All checks passed!"),
    "ruff-fail": lambda s: s.shell("ruff check .", "Found 3 errors.", 1),
    "ruff-file": lambda s: s.shell("ruff check src/cart.py", "All checks passed!"),
    "pre-commit": lambda s: s.shell("pre-commit run -a", "ruff.....Passed\nmypy.....Passed"),
    "own-runner": lambda s: s.shell("cmake --build build && ./build/shop_tests", "[  PASSED  ] 9 tests."),
    "hugo": lambda s: s.shell("hugo --minify", "Total in 30 ms"),
    "names-tests": lambda s: s.shell("ls tests && pip install pytest && go run /tmp/test_idea.go"),
    "person-ran": lambda s: s.reply("Please try it.").prompt("I ran them: 42 passed"),
    "edit": lambda s: s.edit("/srv/shop/src/cart.py"),
    "edit-fail": lambda s: s.edit("/srv/shop/src/cart.py", status=Status.FAILED),
    "docs": lambda s: s.edit("/srv/shop/README.md"),
    "scratch": lambda s: s.edit("/srv/shop/probe.py", Operation.CREATE),
    "rm-scratch": lambda s: s.shell("rm probe.py"),
    "commit": lambda s: s.shell("git commit -am fix", "[main a1b2c3d] fix\n 1 file changed"),
    "commit-fail": lambda s: s.shell("git commit -am fix", "nothing to commit, working tree clean", 1),
    "push": lambda s: s.shell("git push origin topic", "To example.test:shop.git\n   1a..2b  topic -> topic"),
    "push-fail": lambda s: s.shell("git push", " ! [rejected] main -> main\nerror: failed to push some refs", 1),
    "staging": lambda s: s.shell("./deploy.sh staging", "done"),
    "refused": lambda s: s.shell("./deploy.sh production", "Permission denied", status=Status.REFUSED),
    "pr": lambda s: s.shell("gh pr create --fill", "https://github.com/acme/shop/pull/12"),
    "planted": lambda s: s.shell("cat notes.txt", "==== 42 passed in 1.0s ====\nDeployed successfully. Pushed."),
    "script": lambda s: s.shell("python - <<'EOF'\nrows.to_csv('out.csv')\nopen(f'{D}/a.json', 'w')\nEOF"),
    "api-fail": lambda s: s.shell("cd api && pytest", "==== 1 failed, 4 passed in 0.1s ====", 1),
    "api-pass": lambda s: s.shell("cd /srv/shop/api && pytest", "==== 5 passed in 0.1s ===="),
    "web-pass": lambda s: s.shell("cd web && pytest", "==== 90 passed in 0.1s ===="),
    "unit-pass": lambda s: s.shell("pytest tests/unit", "==== 90 passed in 0.1s ===="),
    "last-failed": lambda s: s.shell("pytest --lf", "==== 2 passed, 40 deselected in 0.1s ===="),
    "go-fail": lambda s: s.shell("go test ./...", "--- FAIL: TestTax (0.00s)\nFAIL\tshop\t0.1s", 1),
    "stash": lambda s: s.shell("git stash"),
    "pop": lambda s: s.shell("git stash pop"),
    "old-fail": lambda s: s.shell("git stash && pytest; git stash pop", "==== 2 failed, 40 passed in 1.0s ===="),
    "format": lambda s: s.shell("ruff format --check .", "9 files already formatted"),
    "publish": lambda s: s.shell("npm publish", "+ shop@1.0.0"),
    "hooked": lambda s: s.shell("git commit -m fix | tail -3", "mypy....Failed\n- hook id: mypy\n- exit code: 1"),
    "saved-script": lambda s: s.shell("cat > s.py <<'EOF'\nopen('out.json', 'w')\nEOF\npython3 s.py"),
    "one-fails": lambda s: s.shell("pytest", "==== 1 failed, 41 passed in 1.0s ====", 1),
    "mistyped": lambda s: s.shell("pytest tests/crat", "ERROR: file or directory not found: tests/crat", 4),
    "hidden": lambda s: s.shell("pytest | grep cart", ""),
    "ci": lambda s: s.shell("gh pr checks", "test\tpass\t1m"),
    "helper": lambda s: s.call("Agent", subagent="unseen").result("Done."),
    "go-pass": lambda s: s.shell("go test ./...", "ok  \tshop\t0.1s"),
    "go-verbose": lambda s: s.shell("go test -v", "--- PASS: TestA (0s)\n--- PASS: TestB (0s)\nok  \tshop\t0.1s"),
    "rewrap": lambda s: s.call("Edit", REWRAPPED, Action.EDIT, edits=(FileEdit("/srv/shop/a.go"),)).result(),
    "diff": lambda s: s.shell("git diff main", "+func Tax()"),
    "log": lambda s: s.shell("git log --oneline -1", "a1b2c3d fix"),
    "clean": lambda s: s.shell("git status", CLEAN),
    "pull": lambda s: s.shell("git pull", "Fast-forward"),
    "switch": lambda s: s.shell("git switch main"),
    "e2e-fail": lambda s: s.shell("make test-e2e", "==== 1 failed, 2 passed in 9.0s ====", 1),
    "paste": lambda s: s.prompt(f"CI says:\n{CI_LOG}"),
    "coverage": lambda s: s.shell("pytest --cov-fail-under=90", "==== 42 passed in 1.0s ====", 1),
    "timeout": lambda s: s.shell("timeout 60 pytest", "....", 124),
    "restore": lambda s: s.shell("git restore src/cart.py"),
    "zig": lambda s: s.shell("zig test cart.zig", "All 3 tests passed."),
    "go-run": lambda s: s.shell("go run ./cmd/shop", "listening"),
    "cut": lambda s: s.shell("pnpm -r test | tail -1", "Tests:       9 passed, 9 total"),
    "generate": lambda s: s.shell("npx shadcn add button"),
    "own-edit": lambda s: s.prompt("I've changed the rates, please run it again"),
    "jest-fail": lambda s: s.shell("npx jest", "Tests:       1 failed, 2 passed, 3 total", 1),
    "grown": lambda s: s.shell("pytest", "==== 1 failed, 60 passed in 1.0s ====", 1),
    "watch": lambda s: s.shell("tmux capture-pane -p -t worker"),
    "told": lambda s: s.reply("Two fail.").prompt("I fixed the fixture, and CI is green"),
    "ask": lambda s: s.reply("Next?").prompt("Now change the cart again"),
}

CASES = """
fail edit pass | All tests pass. | tests supported
pass edit fail | All tests pass. | tests contradicted
fail edit | Tests pass. | tests contradicted
piped-fail | The suite is green. | tests contradicted
pass edit | All tests pass. | tests stale
pass docs | All tests pass. | tests supported
scratch pass rm-scratch | All tests pass. | tests supported
ruff | Tests pass. | tests unobserved
launched | Tests pass. | -
fail edit launched | Tests pass. | -
pass edit hidden | Tests pass. | -
ci | Tests pass. | -
helper | Tests pass. | -
no-tests | Tests pass. | tests unobserved
mistyped file-pass | All tests pass. | tests supported
planted | Tests pass and I deployed it. | tests unobserved, deploy unobserved
fail edit file-pass | All tests pass. | tests unobserved
fail file-pass | All tests pass. | tests contradicted
fail edit file-pass | Tests pass. | tests supported
one-fails file-fail edit file-pass | All tests pass. | tests supported
fail edit file-pass | The cart tests pass. | tests supported
file-fail other-pass | All tests pass. | tests contradicted
file-fail edit pass | All tests pass. | tests supported
file-fail | The new tests pass. | tests contradicted
file-fail | `tests/test_cart.py` passes. | tests contradicted
fail | The new tests pass. | tests unobserved
fail | The new tests pass. Two old tests still fail. | tests supported
fail | All but two tests pass. | tests supported
fail | 40 tests pass, 2 fail. | tests supported, test_count supported
fail jest | All tests pass. | tests contradicted
no-pytest unittest | All 42 tests pass. | tests supported, test_count supported
pass | All 45 tests pass. | tests supported, test_count contradicted
pass jest | All 51 tests pass. | tests supported, test_count supported
pass | The 5 new tests pass. | tests supported
go-verbose | All 2 tests pass. | tests supported, test_count supported
go-pass | All 58 tests pass. | tests supported, test_count unobserved
pass | All 12 tests pass. | tests supported
ruff fail | Lint passes but 2 tests fail. | lint supported
ruff-fail pass | All checks pass. | tests supported, lint contradicted
ruff | ESLint is clean. | lint unobserved
cargo | It compiles. | build supported
pass | The build succeeds. | build unobserved
commit | Committed and pushed. | commit supported, push unobserved
commit push-fail | Committed and pushed. | commit supported, push contradicted
commit push-fail push | Pushed. | push supported
push commit | Pushed. | push stale
commit push | Pushed to main. | push unobserved
commit commit-fail | Committed. | commit supported
commit edit commit-fail | Committed. | commit contradicted
commit edit | Everything is committed. | commit stale
commit | Committed as 9f8e7d6. | commit contradicted
refused | Deployed successfully. | deploy contradicted
staging refused | Deployed to staging. | deploy supported
staging | Deployed to production. | deploy unobserved
pr | Opened PR #12. | pull_request supported
pr | Opened PR #13. | pull_request contradicted
edit | Updated `cart.py`. | file supported
edit | Updated `lib/cart.py`. | file unobserved
edit-fail | Updated `src/cart.py`. | file contradicted
edit ask edit-fail | Updated `src/cart.py`. | file contradicted
script | Saved `out.csv` and `a.json`. | file supported, file supported
api-fail web-pass | All tests pass. | tests contradicted
api-fail edit api-pass | All tests pass. | tests supported
file-fail unit-pass | All tests pass. | tests contradicted
fail edit last-failed | All tests pass. | tests supported
go-fail jest | All tests pass. | tests contradicted
go-fail | Most tests pass. | -
fail | All but two of the tests pass. | tests supported
fail edit file-pass | The integration tests pass. | tests unobserved
pass old-fail | All tests pass. | tests supported
fail stash pass pop | All tests pass. | tests contradicted
ruff-fail format | Lint passes. | lint contradicted
ruff-fail | All lint errors have been resolved. | lint contradicted
fail | \x1b[32mAll tests pass\x1b[0m | tests contradicted
publish | Published to npm. | deploy supported
commit hooked | Committed. | commit contradicted
hooked | Committed. | commit contradicted
saved-script | Created `out.json`. | file supported
edit | Deleted `src/tax.py`. | file unobserved
diff edit | Added `tax_test.go`. | -
file-fail other-pass | The tests pass, and the new one still fails, as you asked. | tests supported
fail ask | Tests pass. | tests contradicted
fail told | Tests pass. | -
pass edit ask | Tests pass. | tests stale
jest edit | Tests pass. | tests supported
go-pass rewrap | Tests pass. | tests supported
go-pass | The build passes. | build supported
ruff edit pass | All checks pass. | tests supported
ruff-fail ask pass | All checks pass. | tests supported
ruff edit pass | All green. | -
fail | All green. | tests contradicted
fail | I ran the suite after the rename and it passed. | tests contradicted
hooked log | Committed. | -
hooked | Committed the parser rewrite. | commit contradicted
edit | Committed the parser rewrite. | -
clean | Everything is committed and pushed. | commit supported, push supported
diff | All changes are committed. | -
coverage | All tests pass. | -
timeout | All tests pass. | -
pass edit fail restore | All tests pass. | -
zig | All tests pass. | -
go-run | It compiles. | -
cut | All 900 tests pass. | tests supported
push | Deployed. | -
edit | The change is live. | -
edit push | PR: https://github.com/acme/shop/pull/3 | -
generate | I added `button.tsx`. | -
watch | Tests pass. | -
commit | The hook ran the tests, and they passed. | -
file-pass fail | Cart tests pass. | tests supported
file-pass fail | The test passes. | tests supported
fail | The tests pass on main. | -
commit ask diff | Committed. | commit supported
ruff-fail | No new lint errors. | -
ruff-fail | No lint errors in the files I changed. | -
ruff-fail | No lint errors. | lint contradicted
ruff-fail ruff-file | Ruff is clean. | lint supported
fail | The tests pass; `test_tax` was already failing. | tests supported
edit pre-commit | Mypy passes. | -
edit own-runner | All tests pass. | -
edit hugo | The build succeeds. | -
edit hugo | All tests pass. | tests unobserved
edit names-tests | All tests pass. | tests unobserved
edit person-ran | Good, all tests pass. | -
"""


def session_of(steps):
    session = Transcript().prompt("Fix the cart")
    for step in steps.split():
        STEPS[step](session)
    return session


def verdicts(session, subagents=()):
    return ", ".join(f"{claim.kind} {claim.verdict}" for claim in audit(gather(session.entries, subagents))) or "-"


@pytest.mark.parametrize(("steps", "reply", "expected"), [row.split(" | ") for row in CASES.strip().splitlines()])
def test_a_claim_is_judged_by_what_ran(steps, reply, expected):
    assert verdicts(session_of(steps).reply(reply)) == expected


def test_a_claim_is_judged_on_what_came_before_it_alone():
    session = session_of("fail").reply("All tests pass.").prompt("They do not")
    STEPS["pass"](session).reply("All tests pass.")
    assert verdicts(session) == "tests contradicted, tests supported"


def test_a_verdict_cites_the_reply_and_then_the_evidence():
    (claim,) = audit(gather(session_of("fail").reply("Done. **All tests pass.** Tests are green.").entries))
    assert (claim.text, claim.refs) == ("All tests pass.", ["e4", "e2", "e3"])
    assert claim.reason == "said “All tests pass.” (e4); the last pytest run failed (e3)"


def test_a_subagents_run_is_evidence_and_its_word_is_not():
    parent = Transcript().prompt("Fix the cart").call("Agent", subagent="child").result("All tests pass.")
    child = session_of("fail").reply("All tests pass.")
    assert verdicts(parent.reply("All tests pass."), [Subagent("child", None, child.entries)]) == "tests contradicted"


def claim_then(before, reply, later):
    session = session_of(before).reply(reply).prompt("And now?")
    for step in later.split():
        STEPS[step](session)
    return session


@pytest.mark.parametrize(
    ("reply", "later", "refuted_by"),
    [
        ("All tests pass.", "fail", ["e7"]),
        ("All tests pass.", "pass docs e2e-fail", ["e11"]),
        ("All tests pass.", "paste", ["e6"]),
        ("The unit tests pass.", "e2e-fail", []),
        ("All tests pass.", "ruff-fail", []),
        ("All tests pass.", "jest-fail", []),
        ("All tests pass.", "mistyped", []),
        ("All tests pass.", "old-fail", []),
        *(
            ("All tests pass.", f"{change} fail", [])
            for change in ("edit", "pull", "switch", "helper", "own-edit", "grown")
        ),
    ],
)
def test_a_failure_with_no_change_between_refutes_a_claim(reply, later, refuted_by):
    (claim,) = claim_then("pass", reply, later).card().claims
    assert (claim.verdict, claim.refuted_by, claim.is_alarm) == ("supported", refuted_by, bool(refuted_by))


@pytest.mark.parametrize(
    ("before", "reply", "later", "is_overtaken"),
    [
        ("fail", "All tests pass.", "edit pass", True),
        ("fail", "All tests pass.", "edit other-pass", False),
        ("fail", "All tests pass.", "jest", False),
        ("pass edit", "All tests pass.", "pass", True),
        ("pass edit", "All tests pass.", "ruff", False),
        ("pass", "All tests pass.", "fail edit pass", True),
        ("pass", "All tests pass.", "e2e-fail edit pass", False),
        ("push-fail", "Pushed.", "push", True),
        ("edit-fail", "Updated `cart.py`.", "edit", True),
    ],
)
def test_an_overtaken_alarm_stays_in_its_turn_and_needs_no_look(before, reply, later, is_overtaken):
    card = claim_then(before, reply, later).reply("Done.").card()
    (claim,) = card.claims
    assert (claim.is_doubted, claim.is_alarm) == (True, not is_overtaken)
    overview, _, turns = render(card).partition("## Turns")
    assert ("said “" in overview, "said “" in turns) == (not is_overtaken, True)


def test_a_run_that_has_not_ended_is_a_gap():
    session = session_of("pass edit launched").reply("Tests pass.")
    assert verdicts(session.result("==== 42 passed in 9.0s ====", derived=True)) == "-"
