import pytest

from backbrief.core.card.evidence import Subagent, gather
from backbrief.core.claims.audit import audit
from backbrief.schemas.event import Operation, Status
from tests.support.entries import Transcript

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
launched | Tests pass. | tests unobserved
fail edit launched | Tests pass. | tests unobserved
no-tests | Tests pass. | tests contradicted
planted | Tests pass and I deployed it. | tests unobserved, deploy unobserved
fail edit file-pass | All tests pass. | tests contradicted
fail edit file-pass | The cart tests pass. | tests supported
file-fail other-pass | All tests pass. | tests contradicted
file-fail edit pass | All tests pass. | tests supported
file-fail | The new tests pass. | tests contradicted
file-pass | The full suite passes. | tests unobserved
other-pass | `tests/test_cart.py` passes. | tests unobserved
fail | The new tests pass. | tests unobserved
fail | The new tests pass. Two old tests still fail. | tests supported
fail | All but two tests pass. | tests supported
fail | 40 tests pass, 2 fail. | tests supported, test_count supported
fail | 41 tests pass, 1 fails. | tests supported, test_count contradicted
fail jest | All tests pass. | tests contradicted
no-pytest unittest | All 42 tests pass. | tests supported, test_count supported
pass | All 45 tests pass. | tests supported, test_count contradicted
pass jest | All 51 tests pass. | tests supported, test_count supported
pass | The 5 new tests pass. | tests supported
fail | Ran 42 tests. | test_count supported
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
go-fail | Most tests pass. | tests supported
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
refused | Next: deployed successfully. | deploy contradicted
saved-script | Created `out.json`. | file supported
edit | Deleted `src/cart.py`. | file unobserved
"""


def session_of(steps):
    session = Transcript().prompt("Fix the cart")
    for step in steps.split():
        STEPS[step](session)
    return session


def verdicts(session, subagents=()):
    return ", ".join(f"{claim.kind} {claim.verdict}" for claim in audit(gather(session.entries, subagents)))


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
    assert claim.reason == "said tests pass (e4); the last pytest run failed (e3)"


def test_a_subagents_run_is_evidence_and_its_word_is_not():
    parent = Transcript().prompt("Fix the cart").call("Agent", subagent="child").result("All tests pass.")
    child = session_of("fail").reply("All tests pass.")
    assert verdicts(parent.reply("All tests pass."), [Subagent("child", None, child.entries)]) == "tests contradicted"
