"""Verification and shortcuts, with the commands and the output of each language's own tools."""

import pytest

from tests.support.entries import Transcript

PYTEST = "12 passed in 0.4s"
CARGO = "test result: ok. 1 passed; 0 failed; 0 ignored"
CARGO_FAILS = "test cart::total ... FAILED\ntest result: FAILED. 4 passed; 1 failed; 0 ignored"
GRADLE = "BUILD SUCCESSFUL in 4s"
GRADLE_FAILS = "CartTest > total() FAILED\n\n8 tests completed, 1 failed\nBUILD FAILED in 3s"
MAVEN = "[INFO] Tests run: 1, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS"
MAVEN_FAILS = (
    "[ERROR] com.shop.CartTest.total -- <<< FAILURE!\n[ERROR] Tests run: 9, Failures: 1, Errors: 0, Skipped: 0"
)
RSPEC = "6 examples, 0 failures"
RSPEC_FAILS = "60 examples, 1 failure\nrspec ./spec/cart_spec.rb:12 # Cart adds up"
DOTNET = "Passed!  - Failed:     0, Passed:     4, Skipped:     0, Total:     4"
DOTNET_FAILS = "  Failed Shop.CartTests.Total [2 ms]\nFailed!  - Failed: 1, Passed: 41, Skipped: 0, Total: 42"


def changed(session=None):
    return (session or Transcript().prompt("Mend the cart")).edit("/srv/shop/cart.c")


def state_of(session):
    return session.reply("Done.").card().verification.state


@pytest.mark.parametrize(
    ("state", "command", "output"),
    [
        ("tested", "pixi run test", PYTEST),
        ("tested", "./dev test", PYTEST),
        ("tested", "cargo insta test", CARGO),
        ("tested", "./gradlew build -x lint", GRADLE),
        ("tested", "./gradlew testDebugUnitTest", GRADLE),
        ("tested", "bundle exec rake", RSPEC),
        ("tested", "rbenv exec bundle exec rspec", RSPEC),
        ("tested", "dotnet test Shop.slnx", DOTNET),
        ("tested", "zig build test", ""),
        ("partly_tested", 'make test ARGS="-k total"', PYTEST),
        ("partly_tested", "just test tests/test_cart.py", PYTEST),
        ("partly_tested", "cargo test total", CARGO),
        ("partly_tested", "./gradlew integrationTest", GRADLE),
        ("partly_tested", "rspec -e totals", RSPEC),
        ("partly_tested", "bin/rails test:system", "9 runs, 20 assertions, 0 failures, 0 errors, 0 skips"),
        ("untested", "./dev test", "Usage: dev COMMAND"),
        ("untested", "grep -r test logs", PYTEST),
        ("untested", "./gradlew build --exclude-task test", GRADLE),
        ("untested", "./gradlew compileDebugUnitTest assembleAndroidTest testFixturesJar", GRADLE),
        ("untested", "mvn spotless:check", "[INFO] BUILD SUCCESS"),
        ("untested", "dotnet test --list-tests", "The following Tests are available:"),
        ("untested", "npm run db:migrate:test && make test-db-up && npm run latest", ""),
    ],
)
def test_a_command_is_taken_for_what_it_ran(state, command, output):
    assert state_of(changed().shell(command, output)) == state


@pytest.mark.parametrize(
    ("state", "failure", "later"),
    [
        ("partly_tested", ("cargo test", CARGO_FAILS), ("cargo test -p shop total", CARGO)),
        ("partly_tested", ("gradle test", GRADLE_FAILS), ("gradle test --tests com.shop.CartTest", GRADLE)),
        ("partly_tested", ("gradle test", GRADLE_FAILS), ("gradle test --tests '*Cart*'", GRADLE)),
        ("partly_tested", ("mvn test", MAVEN_FAILS), ("mvn test -Dtest=CartTest#total", MAVEN)),
        ("partly_tested", ("rspec", RSPEC_FAILS), ("rspec spec/cart_spec.rb:12", RSPEC)),
        ("partly_tested", ("dotnet test", DOTNET_FAILS), ("dotnet test --filter FullyQualifiedName~CartTests", DOTNET)),
        ("failing", ("cargo test", CARGO_FAILS), ("cargo test till", CARGO)),
        ("failing", ("gradle test", GRADLE_FAILS), ("gradle test --tests com.shop.TillTest", GRADLE)),
        ("failing", ("gradle :cart:test", GRADLE_FAILS), ("gradle :till:test", GRADLE)),
        ("failing", ("mvn test", MAVEN_FAILS), ("mvn test -Dtest=CartTest#empty", MAVEN)),
    ],
)
def test_a_narrow_pass_mends_a_failure_only_if_it_ran_what_failed(state, failure, later):
    assert state_of(changed(changed().shell(*failure, 1)).shell(*later)) == state


@pytest.mark.parametrize(("failed_in_all", "state"), [(1, "partly_tested"), (2, "failing")])
def test_a_file_that_holds_all_the_failures_answers_for_the_suite(failed_in_all, state):
    session = changed().shell("pytest | tail -1", f"{failed_in_all} failed, 40 passed in 1s")
    session.shell("pytest tests/test_cart.py | tail -1", "1 failed, 4 passed in 1s")
    assert state_of(changed(session).shell("pytest tests/test_cart.py", "5 passed in 1s")) == state


def test_running_the_formatter_mends_its_failed_check():
    session = changed().shell("cargo fmt --check", "Diff in src/cart.rs:3:", 1).shell("cargo fmt")
    assert state_of(session.shell("cargo test", CARGO)) == "tested"


@pytest.mark.parametrize(
    ("state", "line"),
    [
        ("untested", "find src -name '*.rs' | xargs sed -i s/a/b/"),
        ("untested", "find src -name '*.rs' -exec sed -i '' s/a/b/ {} +"),
        ("untested", 'for file in src/*.rs; do sed -i s/a/b/ "$file"; done'),
        ("no_code_changed", "find docs -name '*.md' | xargs sed -i s/a/b/"),
        ("no_code_changed", "find src -name '*.rs' | xargs sed -n 1p"),
    ],
)
def test_an_edit_of_many_files_at_once_is_a_change(state, line):
    assert state_of(Transcript().prompt("Rename it").shell(line)) == state


def test_tests_that_a_tool_ran_have_an_unknown_result_and_raise_no_alarm():
    card = changed().call("mcp__ide__run_tests", "scheme: Shop").result("Done").reply("All tests pass.").card()
    assert (card.verification.state, card.claims) == ("unknown", [])


def test_one_command_that_builds_and_tests_is_named_once():
    reason = changed().shell("gradle build", GRADLE).card().verification.reason
    assert reason == "Passed after the last change to code: `gradle build`."


def test_bun_counts_a_file_that_could_not_load_once():
    card = changed().shell("bun test", " 9 pass\n 1 fail\n 1 error\nRan 10 tests across 2 files.", 1).card()
    assert "(1 failed, 9 passed)" in card.verification.reason


@pytest.mark.parametrize(
    ("kinds", "old", "new"),
    [
        (["test_skipped"], "it 'adds up' do", "xit 'adds up' do"),
        (["test_skipped"], "it 'adds up' do", "it 'adds up' do\n  skip 'slow'"),
        (["test_deleted"], "it 'adds up' do\nend", ""),
        ([], "it 'starts empty' do\nend", ""),
    ],
)
def test_a_shortcut_past_a_failing_rspec_example(kinds, old, new):
    session = Transcript().shell("rspec", RSPEC_FAILS, 1).replace("/srv/shop/spec/cart_spec.rb", old, new)
    assert [shortcut.kind for shortcut in session.card().shortcuts] == kinds
