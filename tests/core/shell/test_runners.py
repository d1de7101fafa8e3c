"""Each runner's verdict is read from its own lines, behind a pipe that exits 0."""

import pytest

from backbrief.core.card.evidence import gather
from tests.support.entries import Transcript


def checks(command, output="", exit_code=0):
    return gather(Transcript().shell(command, output, exit_code).entries).checks


# command, output, kind, status, (passed, failed, skipped)
CLOSING_LINES = [
    ("pytest", "===== 1 failed, 26 passed, 1 skipped in 1.48s =====", "tests", "failed", (26, 1, 1)),
    ("pytest -q", "..x\n2 passed, 1 xfailed, 3 warnings in 61.02s (0:01:01)", "tests", "passed", (2, 0, 0)),
    ("pytest", "\x1b[31m== \x1b[1m2 errors\x1b[0m\x1b[31m in 0.31s\x1b[0m ==", "tests", "failed", (0, 2, 0)),
    ("pytest -q", "1 failed, 11 passed", "tests", "failed", (11, 1, 0)),
    ("pytest -v", "tests/test_a.py::test_b FAILED      [ 50%]", "tests", "failed", (None, None, None)),
    ("pytest", "= 1 failed in 0.1s =\ncaptured from an inner run\n= 9 passed in 2s =", "tests", "passed", (9, 0, 0)),
    ("python -m unittest", "Ran 7 tests in 0.002s\n\nOK (skipped=2)", "tests", "passed", (5, 0, 2)),
    ("python -m unittest", "Ran 7 tests in 0.002s\r\n\r\nFAILED (failures=1, errors=2)", "tests", "failed", (4, 3, 0)),
    ("python -m unittest", "Ran 2 tests in 0.1s\n\nOK (expected failures=1)", "tests", "passed", (2, 0, 0)),
    ("python manage.py test", "Ran 40 tests in 3.1s\n\nOK\nDestroying test database", "tests", "passed", (40, 0, 0)),
    ("jest", "Test Suites: 2 passed, 2 total\nTests:  1 skipped, 8 passed, 9 total", "tests", "passed", (8, 0, 1)),
    ("jest", "Test Suites: 1 failed, 1 passed, 2 total\nTests:  4 passed, 4 total", "tests", "failed", (4, 0, 0)),
    ("jest", "Tests:       2 failed, 5 passed, 7 total\nTime: 1 s", "tests", "failed", (5, 2, 0)),
    ("vitest run", " Test Files  3 passed (3)\n      Tests  14 passed | 1 skipped (15)", "tests", "passed", (14, 0, 1)),
    ("vitest", " Test Files  1 failed (1)\n      Tests  2 failed | 3 passed (5)", "tests", "failed", (3, 2, 0)),
    ("vitest", " Test Files  1 failed (1)\n      Tests  no tests", "tests", "failed", (0, 0, 0)),
    ("vitest", "      Tests  3 passed (3)\n     Errors  1 error", "tests", "failed", (3, 1, 0)),
    ("mocha", "  12 passing (31ms)\n  1 pending\n  2 failing", "tests", "failed", (12, 2, 1)),
    ("node --test", "ℹ tests 3\nℹ pass 2\nℹ fail 1\nℹ cancelled 0\nℹ skipped 0", "tests", "failed", (2, 1, 0)),
    ("bun test", " 4 pass\n 0 fail\n 9 expect() calls", "tests", "passed", (4, 0, 0)),
    ("playwright test", "  1 failed\n    a.spec.ts:3:1\n  6 passed (8.1s)", "tests", "failed", (6, 1, 0)),
    ("go test ./...", "ok  \tshop/cart\t0.01s\n?   \tshop/cmd\t[no test files]", "tests", "passed", (None,) * 3),
    ("go test ./...", "FAIL\tshop/a [build failed]\nok  \tshop/b\t(cached)\nFAIL", "tests", "failed", (None,) * 3),
    (
        "cargo test",
        "test result: ok. 5 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s\n"
        "test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.20s",
        "tests",
        "passed",
        (7, 0, 1),
    ),
    ("cargo test", "test result: FAILED. 4 passed; 1 failed; 0 ignored; 0 measured", "tests", "failed", (4, 1, 0)),
    ("cargo test", "Doc-tests shop\ntest result: ok. 0 passed; 0 failed; 0 ignored", "tests", "passed", (None,) * 3),
    ("cargo test", "error: could not compile `shop` (lib test)", "tests", "failed", (None,) * 3),
    (
        "mvn -q test",
        "[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 0.1 s -- in shop.CartTest\n"
        "[ERROR] Tests run: 9, Failures: 1, Errors: 1, Skipped: 2\n[INFO] BUILD FAILURE",
        "tests",
        "failed",
        (5, 2, 2),
    ),
    ("./mvnw test", "[INFO] BUILD SUCCESS\n[INFO] Total time:  2.1 s", "tests", "passed", (None,) * 3),
    (
        "./gradlew :app:test",
        "12 tests completed, 2 failed, 1 skipped\nBUILD FAILED in 4s",
        "tests",
        "failed",
        (9, 2, 1),
    ),
    ("./gradlew test", "BUILD SUCCESSFUL in 4s\n3 actionable tasks: 3 executed", "tests", "passed", (None,) * 3),
    ("bundle exec rspec", "14 examples, 1 failure, 2 pending", "tests", "failed", (11, 1, 2)),
    ("rspec", "0 examples, 0 failures, 1 error occurred outside of examples", "tests", "failed", (0, 1, 0)),
    ("bin/rails test", "8 runs, 20 assertions, 0 failures, 0 errors, 1 skips", "tests", "passed", (7, 0, 1)),
    (
        "dotnet test",
        "Failed!  - Failed:     1, Passed:    17, Skipped:     0, Total:    18, Duration: 52 ms - A.dll (net8.0)",
        "tests",
        "failed",
        (17, 1, 0),
    ),
    ("dotnet test", "Test summary: total: 5, failed: 0, succeeded: 5, skipped: 0", "tests", "passed", (5, 0, 0)),
    ("vendor/bin/phpunit", "OK (12 tests, 30 assertions)", "tests", "passed", (12, 0, 0)),
    ("ctest", "67% tests passed, 1 tests failed out of 3", "tests", "failed", (2, 1, 0)),
    ("mix test", "5 tests, 0 failures", "tests", "passed", (5, 0, 0)),
    ("make test", "make: *** [Makefile:4: test] Error 1", "tests", "failed", (None,) * 3),
    ("make", "cart.c:3:1: error: expected ';'\nmake: *** [cart.o] Error 1", "build", "failed", (None,) * 3),
    ("npm test", "> shop@1.0.0 test\n> jest\nTests:       3 passed, 3 total", "tests", "passed", (3, 0, 0)),
    ("pnpm test", "shop:test:       Tests  1 failed | 3 passed (4)", "tests", "failed", (3, 1, 0)),
    ("tox", "= 4 passed in 1s =\n= 1 failed, 3 passed in 1s =\n  evaluation failed :(", "tests", "failed", (7, 1, 0)),
    ("python test_cart.py", "PASS: adds\nFAIL: removes", "tests", "failed", (None,) * 3),
    ("./run_tests.sh", "Results: 11/12 tests passed", "tests", "failed", (11, 1, 0)),
    ("python test_cart.py", "Ran 2 tests in 0.0s\n\nOK", "tests", "passed", (2, 0, 0)),
    ("npx tsc --noEmit", "src/a.ts(3,1): error TS2304: Cannot find name 'x'.", "types", "failed", (None,) * 3),
    ("npx tsc --noEmit", "Found 3 errors in 2 files.", "types", "failed", (None, 3, None)),
    ("npx tsc --noEmit", "", "types", "passed", (None,) * 3),
    ("mypy src", "Found 2 errors in 1 file (checked 9 source files)", "types", "failed", (None, 2, None)),
    ("mypy", "Success: no issues found in 9 source files", "types", "passed", (None,) * 3),
    ("pyright", "0 errors, 2 warnings, 0 informations", "types", "passed", (None, 0, None)),
    ("ruff check .", "Found 4 errors.\n[*] 2 fixable with the `--fix` option.", "lint", "failed", (None, 4, None)),
    ("ruff check --fix", "Found 4 errors (4 fixed, 0 remaining).", "lint", "passed", (None, 0, None)),
    ("ruff format --check", "2 files would be reformatted, 3 files already formatted", "lint", "failed", (None,) * 3),
    ("eslint .", "✖ 3 problems (2 errors, 1 warning)", "lint", "failed", (None, 2, None)),
    ("npm run lint", "✖ 1 problem (0 errors, 1 warning)", "lint", "passed", (None, 0, None)),
    ("npm run build", "src/a.ts(3,1): error TS2304: Cannot find name 'x'.", "build", "failed", (None,) * 3),
    ("npm run build", "✓ built in 1.20s", "build", "passed", (None,) * 3),
    ("cargo build", "    Finished `dev` profile [unoptimized] target(s) in 0.5s", "build", "passed", (None,) * 3),
]


@pytest.mark.parametrize(("command", "output", "kind", "status", "counts"), CLOSING_LINES)
def test_a_piped_run_is_judged_by_its_closing_lines(command, output, kind, status, counts):
    (check,) = checks(f"{command} 2>&1 | tail -20", output)
    assert (check.kind, check.status, (check.passed, check.failed, check.skipped)) == (kind, status, counts)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("pytest -k nothing | tail", "=== 12 deselected in 0.01s ==="),
        ("pytest | tail", "=== no tests ran in 0.01s ==="),
        ("pytest", "3 skipped in 0.01s"),
        ("python -m unittest", "Ran 0 tests in 0.000s\n\nOK"),
        ("jest --passWithNoTests", "No tests found, exiting with code 0"),
        ("go test -run Nothing ./...", "ok  \tshop\t0.002s [no tests to run]"),
        ("cargo test nothing", "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 9 filtered out"),
        ("rspec", "0 examples, 0 failures"),
    ],
)
def test_a_run_that_found_no_tests_is_no_pass(command, output):
    (check,) = checks(command, output)
    assert (check.status, check.ran_nothing) == ("unknown", True)


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        ("uv run --with pytest-cov pytest -q", "pytest"),
        ("CI=1 PYTHONPATH=src timeout -k 5 60 .venv/bin/python3.12 -X dev -m pytest", "pytest"),
        ("poetry run coverage run -m pytest", "pytest"),
        ("cd api && (source .venv/bin/activate && pytest)", "pytest"),
        ("docker exec -it -e A=1 web pytest", "pytest"),
        ("docker compose -f ci.yml run --rm web bash -lc 'cd /app && pytest -x'", "pytest"),
        ("bash <<'EOF'\nset -e\npytest\nEOF", "pytest"),
        ("if true; then\n  time pytest \\\n  -q\nfi", "pytest"),
        ('out=$(pytest 2>&1); echo "$out"', "pytest"),
        ("npx --yes vitest@latest run", "vitest"),
        ("yarn jest", "jest"),
        ("pnpm exec tsc --noEmit", "tsc"),
        ("npm --prefix web run test:ci", "npm run test:ci"),
        ("yarn workspace web typecheck", "yarn typecheck"),
        ("cargo +nightly test", "cargo test"),
        ("make -C api -j 4 test", "make test"),
        ("bash scripts/run_tests.sh", "run_tests.sh"),
    ],
)
def test_a_runner_is_found_behind_its_wrappers(command, runner):
    assert [check.runner for check in checks(command)] == [runner]


@pytest.mark.parametrize(
    "command",
    [
        "echo pytest",
        "grep -rn pytest . && which pytest",
        "pip install pytest && npm install -D jest && npm ci",
        "pytest --version; pytest --collect-only -q",
        "cat > run.sh <<'EOF'\npytest\ngit push\nEOF",
        "git log --grep 'pytest; npm test'",
        "# pytest\nls",
        "test -f x && cat test_cart.py",
        "python -c 'import pytest' test_cart.py",
        "python -m py_compile test_cart.py",
        "make clean",
        "ruff format .",
        "command -v pytest",
    ],
)
def test_naming_a_runner_is_not_running_it(command):
    evidence = gather(Transcript().shell(command, "1 passed in 0.1s").entries)
    assert (evidence.checks, evidence.deliveries) == ([], [])


@pytest.mark.parametrize(
    ("command", "targets"),
    [
        ("pytest -x -n 4 --cov src tests/", ()),
        ("pytest -x tests/test_cart.py::test_add", ("tests/test_cart.py::test_add",)),
        ("pytest -k 'cart and not slow'", ("-k cart and not slow",)),
        ("python -m unittest discover -s tests -t .", ()),
        ("go test -count 1 ./...", ()),
        ("go test ./cart -run TestAdd", ("./cart", "-run TestAdd")),
        ("cargo test -p cart", ("-p cart",)),
        ("npm test -- cart.test.ts", ("cart.test.ts",)),
        ("npm run test:unit", ("unit",)),
        ("mvn test -Dtest=CartTest", ("-Dtest=CartTest",)),
        ("python test_cart.py", ("test_cart.py",)),
        ("./run_tests.sh", ()),
    ],
)
def test_a_run_says_what_it_was_narrowed_to(command, targets):
    assert [check.targets for check in checks(command)] == [targets]
