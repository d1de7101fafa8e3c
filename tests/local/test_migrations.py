import subprocess
import sys
from pathlib import Path

from tests.support.cli import backbrief


def test_alembic_finds_no_difference_between_the_migrations_and_the_tables(archive):
    command = [sys.executable, "-m", "alembic", "check"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_migrating_twice_changes_nothing_the_second_time(servers):
    with servers.database() as name:
        first, second = (backbrief("migrate", env={"DATABASE_URL": servers.database_url(name)}) for _ in range(2))
    assert first.stdout.startswith("Migrated from empty")
    assert second.stdout.startswith("The schema is up to date")
