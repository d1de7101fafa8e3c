import pytest

from backbrief.core.shell.exits import LineEnd
from backbrief.core.shell.line import read_line
from backbrief.core.shell.scope import covers, identity, mends
from backbrief.schemas.event import Status
from backbrief.schemas.evidence import Check


def run(command, output="", status=Status.PASSED):
    return next(item for item in read_line(command, LineEnd(status, output=output)) if isinstance(item, Check))


def test_options_wrappers_and_pipes_do_not_make_another_check():
    assert identity(run("uv run pytest -x ./tests/api/ | tail")) == identity(run("pytest tests/api"))
    assert identity(run("pytest tests/api")) != identity(run("pytest tests/web"))


@pytest.mark.parametrize(
    ("later", "earlier", "expected"),
    [
        ("pytest", "pytest tests/test_a.py -k add", True),
        ("pytest tests/api", "pytest tests/api/test_a.py::test_b", True),
        ("pytest tests/api", "pytest tests/api_v2", False),
        ("pytest -k add", "pytest", False),
        ("go test ./cart/...", "go test ./cart/tax -run TestA", True),
        ("go test -run 'TestA|TestB' ./cart", "go test -run=TestB ./cart", True),
        ("go test -run TestA ./cart", "go test -run 'TestA|TestB' ./cart", False),
        ("make test", "go test ./cart", True),
        ("npm test", "pytest", False),
        ("npm test", "npm run test:e2e", False),
        ("npm run test:ci", "npm run test:e2e", True),
        ("npm run test:e2e", "npm test", False),
        ("npm run test:unit", "npm test", False),
        ("npm run lint:fix", "npm run lint", True),
        ("ruff format --check", "ruff check", False),
        ("cd web && npm test", "cd api && npm test", False),
        ("npm --prefix web test", "cd /srv/shop/web && npm test", True),
    ],
)
def test_a_run_covers_the_same_check_at_a_narrower_scope(later, earlier, expected):
    assert covers(run(later), run(earlier)) is expected


@pytest.mark.parametrize(
    ("later", "expected"),
    [("pytest tests/test_a.py", True), ("pytest -k test_b", True), ("pytest tests/test_c.py", False)],
)
def test_a_narrow_pass_mends_a_wide_failure_if_it_ran_what_failed(later, expected):
    failure = run("pytest", "FAILED tests/test_a.py::test_b\n1 failed, 8 passed in 1s", Status.FAILED)
    assert mends(run(later, "2 passed in 1s"), failure) is expected


def test_passing_tests_mend_a_build_only_where_they_had_to_compile():
    assert mends(run("go test ./..."), run("go build ./...", status=Status.FAILED))
    assert not mends(run("npm test"), run("npm run build", status=Status.FAILED))
